"""The commands that look after a gallery: list, info, check, optimize and remove."""

import sys
from typing import Annotated

from typer import Argument, Exit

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

    show(upkeep.info(gallery))


def check(gallery: options.Gallery) -> None:
    """Read every file of a gallery against its checksum."""
    from morf_dist.api import upkeep

    health = upkeep.check(gallery)
    for problem in health.problems:
        say(problem)
    if health.problems:
        raise MorfError(f"{counted(len(health.problems), 'file')} missing or damaged")
    people, segments = (
        counted(health.people, "person", "people"),
        counted(health.segments, "segment"),
    )
    say(f"The gallery is sound: {people} in {segments}.")
    if health.leftovers:
        say(f"`morf optimize` sweeps what interrupted runs left ({health.leftovers} here).")


def optimize(gallery: options.Gallery) -> None:
    """Merge small segments, and sweep what interrupted runs left."""
    from morf_dist.api import upkeep

    done = upkeep.optimize(gallery)
    say(
        f"Segments: {done.segments_before:,} before, {done.segments_after:,} now. "
        f"Swept {counted(done.leftovers_swept, 'leftover')}."
    )


def remove(
    gallery: options.Gallery,
    subjects: Annotated[list[str], Argument(metavar="SUBJECT...", help="Names, as `list` gives.")],
) -> None:
    """Erase people: their photos, relit images, codes and names."""
    from morf_dist.api import upkeep

    done = upkeep.remove(gallery, subjects)
    for name in done.unknown:
        say(f"{name!r} is not in the gallery.")
    for name in done.in_model:
        say(f"The gallery's model was trained on {name!r} and names them; train one without them.")
    say(f"Erased {counted(len(done.removed), 'person', 'people')}.")
    if done.unknown:
        raise Exit(SOME_REJECTED if done.removed else FAILED)
