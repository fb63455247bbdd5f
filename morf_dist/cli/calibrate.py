"""The calibrate command."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from morf_dist.cli import options
from morf_dist.cli.reporting import progress, rejections, show


def calibrate(
    gallery: options.Gallery,
    source: Annotated[
        str | None, Argument(metavar="SOURCE", help="Labelled probes; strangers' are welcome too.")
    ] = None,
    reset: Annotated[
        bool, Option("--reset", help="Go back to the packaged calibration. It takes no SOURCE.")
    ] = False,
    fpir: options.Fpir = 0.01,
    align: options.Align = None,
    matcher: options.Matcher = None,
    rejects: options.Rejects = None,
    shards: options.Shards = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Refit the thresholds on labelled probes from your own cameras."""
    from morf_dist.api import calibrating

    with rejections(rejects) as reject:
        with progress("Calibrating") as report:
            summary = calibrating.calibrate(
                gallery,
                source,
                reset=reset,
                fpir=fpir,
                align=align,
                matcher=matcher,
                shards=shards,
                cluster=cluster,
                progress=report,
            )
        for each in summary.rejects:
            reject(each)
        facts = {name: value for name, value in asdict(summary).items() if name != "rejects"}
        show({"matcher": summary.matcher, "reset": True} if reset else facts)
