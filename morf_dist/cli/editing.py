"""The commands for one person: show, rename and edit."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from morf_dist.cli import options, reporting
from morf_dist.cli.reporting import counted, plain, say
from morf_dist.core.errors import UsageError

if TYPE_CHECKING:
    from morf_dist.api.editing import Profile

Subject = Annotated[str, Argument(metavar="SUBJECT", help="A name, as `list` gives.")]


def show(gallery: options.Gallery, subject: Subject) -> None:
    """Show a person's attributes, and their photos' ids and quality."""
    from morf_dist.api import editing

    _print(editing.show(gallery, subject))


def rename(
    gallery: options.Gallery,
    old: Annotated[str, Argument(metavar="OLD", help="A name, as `list` gives.")],
    new: Annotated[str, Argument(metavar="NEW", help="It must be free, unless --merge is given.")],
    merge: Annotated[
        bool,
        Option("--merge", help="Make OLD and NEW one person. Where attributes differ, NEW's stay."),
    ] = False,
) -> None:
    """Give a person another name, or merge two people."""
    from morf_dist.api import editing

    person = editing.rename(gallery, old, new, merge=merge)
    say(f"{old!r} is now {person.subject!r}, with {counted(len(person.photos), 'photo')}.")


def edit(
    gallery: options.Gallery,
    subject: Subject,
    values: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set an attribute. Repeatable.")
    ] = None,
    unset: Annotated[
        list[str] | None, Option(metavar="KEY", help="Erase an attribute. Repeatable.")
    ] = None,
) -> None:
    """Change a person's attributes."""
    from morf_dist.api import editing
    from morf_dist.api.attributes import attribute_pairs

    if not (values or unset):
        raise UsageError("give --set KEY=VALUE or --unset KEY")
    _print(editing.edit(gallery, subject, attribute_pairs(values or ()), unset=unset or ()))


def _print(person: "Profile") -> None:
    if not sys.stdout.isatty():
        reporting.show(asdict(person))
        return
    lines = [person.subject, *(f"  {key}: {value}" for key, value in person.attributes.items())]
    for photo in person.photos:
        quality = "" if photo.quality is None else f"  quality {photo.quality:.2f}"
        lines.append(f"  photo {photo.id}{quality}")
    print(plain("\n".join(lines)))
