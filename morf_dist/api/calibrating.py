"""Fitting a gallery's scores to the user's own cameras."""

from morf_dist.api.inputs import Photos, Progress, entries, reported
from morf_dist.api.searching import FPIR, open_searcher
from morf_dist.core.errors import UsageError
from morf_dist.core.settings import Align
from morf_dist.core.storage import Location
from morf_dist.gallery.gallery import Gallery
from morf_dist.search import recalibration


def calibrate(
    gallery: Location,
    probes: Photos | None = None,
    *,
    reset: bool = False,
    fpir: float = FPIR,
    align: Align | None = None,
    matcher: str | None = None,
    shards: int | None = None,
    cluster: str = "auto",
    progress: Progress | None = None,
) -> recalibration.Calibrated:
    """Refits the gallery's scores on labelled probes, and stores the fit; `reset` drops it.

    The fit serves any rate, and is judged at `fpir`. If it is worse, `MorfError` is raised.
    """
    if reset == (probes is not None):
        raise UsageError("calibrate takes either labelled probes or --reset")
    if probes is None:
        return recalibration.reset(Gallery.open(gallery), matcher)
    stream, size = entries(probes, labelled=True)
    with open_searcher(gallery, cluster, size, probes, matcher=matcher, shards=shards) as searcher:
        return recalibration.calibrate(searcher, reported(stream, size, progress), align, fpir)
