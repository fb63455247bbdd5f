"""The calibrate command."""

from dataclasses import asdict

from morf_dist.cli import options
from morf_dist.cli.reporting import progress, rejections, show


def calibrate(
    gallery: options.Gallery,
    source: options.Source,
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
                align=align,
                matcher=matcher,
                shards=shards,
                cluster=cluster,
                progress=report,
            )
        for each in summary.rejects:
            reject(each)
        show({name: value for name, value in asdict(summary).items() if name != "rejects"})
