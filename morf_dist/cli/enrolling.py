"""The commands that build: train and enroll."""

from typing import Annotated

from typer import Argument, Option

from morf_dist.cli import options
from morf_dist.cli.reporting import counted, progress, refuse_to_overwrite, rejections, say
from morf_dist.core.errors import MorfError
from morf_dist.core.settings import Recipe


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

    refuse_to_overwrite(model, source, textures)
    with rejections(rejects, source) as reject:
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
    network: Annotated[
        str | None, Option(metavar="FILE", help="Your ArcFace-style model, for --matcher onnx.")
    ] = None,
    lights: Annotated[
        int | None, Option(metavar="N", help=f"Relit images a photo. [default: {Recipe.lights}]")
    ] = None,
    grid: options.Grid = None,
    align: options.Align = None,
    images: Annotated[
        bool | None,
        Option(
            "--images/--no-images",
            help="Whether to store the relit images. Scores are the same. [default: images]",
        ),
    ] = None,
    restore: Annotated[
        bool, Option("--restore", help="Enrol people even if they were removed before.")
    ] = False,
    rejects: options.Rejects = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Create a gallery, or add to one.

    A gallery keeps its settings, and a rerun does only what is missing.
    """
    from morf_dist.api import enrolling

    with rejections(rejects, source) as reject:
        with progress("Enrolling") as report:
            done = enrolling.enroll(
                source,
                gallery,
                subject=subject,
                model=model,
                relight=relight,
                matcher=matcher,
                network=network,
                lights=lights,
                grid=grid,
                align=align,
                images=images,
                restore=restore,
                cluster=cluster,
                progress=report,
            )
        for each in done.rejects:
            reject(each)
        if not done.people:
            raise MorfError("every photo was rejected, so the gallery holds nobody")
        say(
            f"Photos: {done.added:,} added, {done.replaced:,} replaced, "
            f"{done.unchanged:,} unchanged. The gallery holds "
            f"{counted(done.people, 'person', 'people')}, {done.new_people:,} of them new."
        )
