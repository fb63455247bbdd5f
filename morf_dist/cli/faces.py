"""The commands that need no gallery: compare and describe."""

from contextlib import closing, nullcontext
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

from morf_dist.cli import network_options, options
from morf_dist.cli.reporting import SOME_REJECTED, progress, rejections, show
from morf_dist.core.results import Description, Reject


def compare(
    images: Annotated[tuple[str, str], Argument(metavar="IMAGE IMAGE")],
    fpir: options.Fpir = 0.01,
    network: network_options.Network = None,
    channels: network_options.Channels = None,
    pixels: network_options.Pixels = None,
    model: options.Model = None,
    align: options.Align = None,
    config: options.Config = None,
) -> None:
    """Say whether two photos show the same person. The answer is `same`, not the exit status."""
    from morf_dist.api import faces

    answer = faces.compare(
        *images,
        fpir=fpir,
        align=align or "auto",
        model=model,
        network=network,
        channels=channels,
        pixels=pixels,
    )
    show(asdict(answer))
    if answer.error:
        raise Exit(SOME_REJECTED)


def describe(
    source: options.Source,
    main_face: Annotated[
        bool, Option("--main-face", help="Only the most prominent face of each photo.")
    ] = False,
    min_face: Annotated[
        int | None, Option(metavar="PIXELS", min=1, help="Skip narrower faces. [default: 30]")
    ] = None,
    network: network_options.Network = None,
    channels: network_options.Channels = None,
    pixels: network_options.Pixels = None,
    model: options.Model = None,
    align: options.Align = None,
    out: options.Out = None,
    rejects: options.Rejects = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Give each face's box, landmarks, quality, light and embedding, as JSON Lines or a file."""
    from morf_dist.api.faces import descriptions
    from morf_dist.api.inputs import reported
    from morf_dist.api.models import chosen_model
    from morf_dist.api.records import json_line, record_file
    from morf_dist.search.probes import FaceChoice

    def show_line(face: Description) -> None:
        print(json_line(face), end="", flush=True)

    chosen = chosen_model(model, network, channels, pixels)
    choice = FaceChoice(align or "auto", not main_face, min_face)
    with (
        rejections(rejects) as reject,
        closing(descriptions(source, chosen, choice, cluster)) as faces,
        record_file(out, Description) if out else nullcontext(show_line) as write,
        progress("Describing") if out else nullcontext() as report,
    ):
        for face in reported(faces, None, report):
            write(face)
            if face.error:
                reject(Reject(face.probe, face.error))
