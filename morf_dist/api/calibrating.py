"""Fitting a gallery's scores to the user's own cameras."""

from morf_dist.api.inputs import Photos, Progress, entries, reported
from morf_dist.api.searching import open_searcher
from morf_dist.core.settings import Align
from morf_dist.core.storage import Location
from morf_dist.search import recalibration


def calibrate(
    gallery: Location,
    probes: Photos,
    *,
    align: Align | None = None,
    matcher: str | None = None,
    shards: int | None = None,
    cluster: str = "auto",
    progress: Progress | None = None,
) -> recalibration.Calibrated:
    """Refits the gallery's thresholds on labelled probes, and stores them in it."""
    stream, size = entries(probes, labelled=True)
    with open_searcher(
        gallery, cluster, size, probes, matcher=matcher, shards=shards, only=()
    ) as searcher:
        return recalibration.calibrate(searcher, reported(stream, size, progress), align)
