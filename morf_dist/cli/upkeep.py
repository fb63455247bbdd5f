"""The commands that look after a gallery: list, info, check, optimize and remove."""

import sys
from typing import Annotated

from typer import Argument, Exit, Option

from morf_dist.cli import options
from morf_dist.cli.reporting import FAILED, SOME_REJECTED, counted, say, show
from morf_dist.core.errors import MorfError


def list_people(gallery: options.Gallery) -> None:
    """Print everyone's name, one a line."""
    from morf_dist.api import upkeep

    sys.stdout.writelines(f"{name}\n" for name in upkeep.subjects(gallery))


def info(gallery: options.Gallery) -> None:
    """Show a gallery's size and settings."""
    from morf_dist.api import upkeep

    facts = upkeep.info(gallery)
    show(facts)
    if facts["unfinished_erasure"]:
        say("An erasure is unfinished; `morf optimize` finishes it.")


def check(gallery: options.Gallery) -> None:
    """Read every file of a gallery against its checksum."""
    from morf_dist.api import upkeep

    health = upkeep.check(gallery)
    for problem in health.problems:
        say(problem)
    if damaged := len(health.problems) - health.unfinished_erasure:
        raise MorfError(f"{counted(damaged, 'file')} missing or damaged")
    if health.unfinished_erasure:
        raise MorfError("no file is damaged; finish the erasure with `morf optimize`")
    people, segments = (
        counted(health.people, "person", "people"),
        counted(health.segments, "segment"),
    )
    say(f"The gallery is sound: {people} in {segments}.")
    if health.leftovers:
        say(f"`morf optimize` sweeps what interrupted runs left ({health.leftovers} here).")


def optimize(gallery: options.Gallery) -> None:
    """Merge small segments, sweep what interrupted runs left, and finish erasures."""
    from morf_dist.api import upkeep

    done = upkeep.optimize(gallery)
    if done.finished_erasure:
        say("Finished an interrupted erasure.")
    say(
        f"Segments: {done.segments_before:,} before, {done.segments_after:,} now. "
        f"Swept {counted(done.leftovers_swept, 'leftover')}."
    )


def remove(
    gallery: options.Gallery,
    subjects: Annotated[list[str], Argument(metavar="SUBJECT...", help="Names, as `list` gives.")],
    photo: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Erase only this photo, as `show` lists it. Repeatable."),
    ] = None,
) -> None:
    """Erase people: their photos, relit images, codes, names and attributes."""
    from morf_dist.api import upkeep
    from morf_dist.gallery.gallery import Gallery
    from morf_dist.inputs.sources import given_name

    if photo:
        for each in photo:
            upkeep.remove(gallery, subjects, photo=each)
            say(f"Erased photo {each} of {given_name(subjects[0])!r}.")
        return
    done = upkeep.remove(gallery, subjects)
    if done.unknown:
        opened = Gallery.open(gallery)
        for name in done.unknown:
            say(f"{opened.unknown(name)}.")
    for name in done.in_model:
        say(f"The gallery's model was trained on {name!r} and names them; train one without them.")
    say(f"Erased {counted(len(done.removed), 'person', 'people')}.")
    if done.unknown:
        raise Exit(SOME_REJECTED if done.removed else FAILED)
