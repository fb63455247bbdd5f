"""Refitting a gallery's calibration on labelled probes from the user's own cameras."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from morf_dist.calibration.normalisation import Comparisons, fit_calibration
from morf_dist.calibration.scoring import calibration_key
from morf_dist.core.results import Reject, Result
from morf_dist.core.settings import Align
from morf_dist.search.probes import Probe
from morf_dist.search.searcher import Searcher


@dataclass(frozen=True)
class Calibrated:
    matcher: str
    probes: int
    comparisons: int
    """Of a probe with someone else."""
    rejects: list[Reject]


def calibrate(
    searcher: Searcher, entries: Iterable[Probe], align: Align | None = None
) -> Calibrated:
    """Fit and commit the calibration of the searcher's matcher. Probes may be of strangers."""
    outcomes = list(searcher.strangers(entries, align=align))
    rows = [row for row in outcomes if isinstance(row, Comparisons)]
    rejects = [Reject(r.probe, r.error or "") for r in outcomes if isinstance(r, Result)]
    fitted = {name: array.tolist() for name, array in asdict(fit_calibration(rows)).items()}
    searcher.gallery.store_setting(calibration_key(searcher.matcher_name), fitted)
    count = sum(len(row.evidence) for row in rows)
    return Calibrated(searcher.matcher_name, len(rows), count, rejects)
