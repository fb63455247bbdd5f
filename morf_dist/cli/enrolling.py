"""The commands that build: train, enroll and rebuild."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from morf_dist.cli import network_options, options
from morf_dist.cli.reporting import SOME_REJECTED, counted, progress, rejections, say
from morf_dist.core.errors import MorfError
from morf_dist.core.results import Reject
from morf_dist.core.settings import Recipe

if TYPE_CHECKING:
    from morf_dist.enrolment.enrol import Enrolment

Lights = Annotated[
    int | None, Option(metavar="N", help=f"Relit images a photo. [default: {Recipe.lights}]")
]
Images = Annotated[
    bool | None,
    Option(
        "--images/--no-images",
        help="Whether to store the relit images. Scores are the same. [default: images]",
    ),
]
Restore = Annotated[
    bool, Option("--restore", help="Enrol people even if they were removed before.")
]


def train(
    source: options.Source,
    model: Annotated[str, Argument(metavar="MODEL", help="The file to write, such as model.npz.")],
    textures: Annotated[
        str | None, Option(metavar="SOURCE", help="Ordinary photos of further people.")
    ] = None,
    align: options.Align = None,
    rejects: options.Rejects = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Build a model from photos under known lights.

    Lights come from names such as A+035E-20, or from a table's azimuth and elevation columns.
    """
    from morf_dist.api import enrolling

    with rejections(rejects) as reject:
        with progress("Training"):
            learned, left_out = enrolling.train(
                source, model, textures=textures or (), align=align, cluster=cluster
            )
        for each in left_out:
            reject(each)
        say(f"Wrote {model}, trained on {counted(len(learned.trained_on), 'person', 'people')}.")


def enroll(
    source: options.Source,
    gallery: options.Gallery,
    subject: Annotated[
        str | None, Option(metavar="NAME", help="The one person whom all the photos show.")
    ] = None,
    model: options.Model = None,
    relight: options.Relight = None,
    matcher: options.Matcher = None,
    network: network_options.Network = None,
    channels: network_options.Channels = None,
    pixels: network_options.Pixels = None,
    lights: Lights = None,
    grid: options.Grid = None,
    align: options.Align = None,
    images: Images = None,
    restore: Restore = False,
    main_face: Annotated[
        bool,
        Option("--main-face", help="Take the most prominent face of a photo that shows several."),
    ] = False,
    attribute: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Store this column of the table with each person. Repeatable."
        ),
    ] = None,
    allow_conflicts: Annotated[
        bool,
        Option(
            "--allow-conflicts",
            help="Neither reject photos that don't match their name, nor report lookalikes.",
        ),
    ] = False,
    rejects: options.Rejects = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Create a gallery, or add to one.

    A gallery keeps its settings, and a rerun does only what is missing.
    """
    from morf_dist.api import enrolling
    from morf_dist.gallery.gallery import Gallery

    with rejections(rejects) as reject:
        suggest = sys.stderr.isatty() and not (network or matcher or Gallery.find(gallery))
        with progress("Enrolling") as report:
            done = enrolling.enroll(
                source,
                gallery,
                subject=subject,
                model=model,
                relight=relight,
                matcher=matcher,
                network=network,
                channels=channels,
                pixels=pixels,
                lights=lights,
                grid=grid,
                align=align,
                images=images,
                restore=restore,
                main_face=main_face,
                attributes=attribute or (),
                allow_conflicts=allow_conflicts,
                cluster=cluster,
                progress=report,
            )
        _report(done, reject)
        if suggest:
            say("On ordinary photos `--network edgeface` is far more accurate; see `morf rebuild`.")
    if done.lookalikes:
        raise Exit(SOME_REJECTED)


def rebuild(
    gallery: options.Gallery,
    new: Annotated[str, Argument(metavar="NEW", help="The gallery to make, or to catch up.")],
    photos: Annotated[
        str | None,
        Option(metavar="SOURCE", help="The original photos, which a gallery of format 1 needs."),
    ] = None,
    model: options.Model = None,
    relight: options.Relight = None,
    matcher: options.Matcher = None,
    network: network_options.Network = None,
    channels: network_options.Channels = None,
    pixels: network_options.Pixels = None,
    lights: Lights = None,
    grid: options.Grid = None,
    align: options.Align = None,
    images: Images = None,
    restore: Restore = False,
    rejects: options.Rejects = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Make a gallery with other settings from what another one holds.

    Settings left out stay as they are. It resumes, and a rerun catches up with the first gallery.
    """
    from morf_dist.api import enrolling

    with rejections(rejects) as reject:
        with progress("Rebuilding") as report:
            done = enrolling.rebuild(
                gallery,
                new,
                photos=photos,
                model=model,
                relight=relight,
                matcher=matcher,
                network=network,
                channels=channels,
                pixels=pixels,
                lights=lights,
                grid=grid,
                align=align,
                images=images,
                restore=restore,
                cluster=cluster,
                progress=report,
            )
        _report(done, reject)


def _report(done: "Enrolment", reject: Callable[[Reject], None]) -> None:
    for each in done.rejects:
        reject(each)
    if done.rejects and not done.people:
        raise MorfError("every photo was rejected, so the gallery holds nobody")
    for name in done.restored:
        say(f"Restored {name!r}, who had been removed.")
    for pair in done.lookalikes:
        say(f"Lookalike: {pair.subject!r} matches {pair.other!r}, with score {pair.score:.1f}.")
    if done.lookalikes:
        say("Lookalikes are enrolled. If two names are one person, `morf rename --merge` them.")
    if done.updated:
        say(f"Updated the attributes of {counted(done.updated, 'person', 'people')}.")
    say(
        f"Photos: {done.added:,} added, {done.replaced:,} replaced, "
        f"{done.unchanged:,} unchanged. The gallery holds "
        f"{counted(done.people, 'person', 'people')}, {done.new_people:,} of them new."
    )
