"""Refitting a gallery's calibration on labelled probes from the user's own cameras.

The labels are checked first, and a fit is stored only if it does well on people held out from it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from morf_dist.calibration.normalisation import Comparisons, check_enough, fit_calibration
from morf_dist.calibration.scoring import as_setting, calibration_key
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.results import Reject
from morf_dist.core.settings import Align
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.matcher import matcher_class, matcher_name
from morf_dist.search.probes import Described, Probe
from morf_dist.search.searcher import Searcher, Trial

FOLDS = 3
# A stranger passes the threshold at this rate so seldom that the label is likelier to be wrong.
_CERTAIN = 1e-5
# With more than this share of such probes, or of probes given another's name, labels are at fault.
_MOST_MISLABELLED, _MOST_MISNAMED = 0.1, 0.5
_SIGNIFICANCE = 0.05


class Rates(NamedTuple):
    enrolled: int
    """How many of the probes show an enrolled person."""
    named: int
    """How many of those got their name."""
    probes: int
    strangers_named: int
    """How many of all got a name with their own person left out."""

    @classmethod
    def of(cls, trials: Sequence[Trial], names: Collection[str]) -> "Rates":
        known = [trial for trial in trials if trial.truth in names]
        right = sum(trial.result.subject == trial.truth for trial in known)
        wrong = sum(trial.as_stranger.subject is not None for trial in trials)
        return cls(len(known), right, len(trials), wrong)

    def shares(self) -> tuple[float | None, float]:
        named = self.named / self.enrolled if self.enrolled else None
        return named, self.strangers_named / self.probes

    def breaks(self, fpir: float) -> bool:
        """Whether more strangers were named than chance explains."""
        from scipy.special import bdtrc

        return bool(bdtrc(self.strangers_named - 1, self.probes, fpir) < _SIGNIFICANCE)

    def __str__(self) -> str:
        return (
            f"{self.named} of {self.enrolled} enrolled people's probes and "
            f"{self.strangers_named} of {self.probes} strangers'"
        )


@dataclass(frozen=True)
class Calibrated:
    """The rates after calibration are those of fits that had not seen the probe's person."""

    matcher: str
    probes: int
    comparisons: int
    """Of a probe with someone else."""
    rejects: list[Reject]
    named_before: float | None = None
    """The share of enrolled people's probes that got their name; None if there are none."""
    named_after: float | None = None
    strangers_named_before: float | None = None
    """The share of the probes that got a name with their own person left out."""
    strangers_named_after: float | None = None


def calibrate(
    searcher: Searcher, entries: Iterable[Probe], align: Align | None = None, fpir: float = 0.01
) -> Calibrated:
    """Fit and commit the calibration of the searcher's matcher. Probes may be of strangers."""
    described, names = list(searcher.describe(entries, align=align)), set(searcher.gallery.names())
    rejects = [Reject(d.record.probe, d.record.error) for d in described if d.record.error]
    faces = [face for face in described if not face.record.error]
    _check_spelling({face.truth for face in faces if face.truth}, names)
    trials = list(searcher.trials_with(faces, {}, fpir))
    mislabelled = _mislabelled(searcher, faces, trials)
    rejects += filter(None, mislabelled)
    sound = [reject is None for reject in mislabelled]
    faces, trials = list(compress(faces, sound)), list(compress(trials, sound))

    rows, key = list(searcher.strangers(faces)), _key(searcher.matcher_name)
    count = check_enough(rows)
    before = Rates.of(trials, names)
    after = Rates.of(_held_out_trials(searcher, faces, rows, key, fpir), names)
    if _is_worse(before, after, fpir):
        raise MorfError(
            f"the gallery is left as it is, since the fit is worse: it names {after}, "
            f"where the gallery now names {before}"
        )
    searcher.gallery.store_setting(key, as_setting(fit_calibration(rows)))
    named, strangers = zip(before.shares(), after.shares(), strict=True)
    return Calibrated(searcher.matcher_name, len(rows), count, rejects, *named, *strangers)


def reset(gallery: Gallery, matcher: str | None) -> Calibrated:
    """Drop the owner's calibration of `matcher`, under every spelling of its name."""
    name = matcher or gallery.recipe.matcher
    spellings = {_key(name), calibration_key(name)}
    for key in sorted(spellings & gallery.snapshot().settings.keys()):
        gallery.store_setting(key, None)
    return Calibrated(name, 0, 0, [])


def _key(matcher: str) -> str:
    return calibration_key(matcher_name(matcher_class(matcher)))


def _check_spelling(labels: Collection[str], names: Collection[str]) -> None:
    """A label that is nobody's name stands for a stranger, so a near miss must not pass as one."""

    def loosely(name: str) -> str:
        letters = unicodedata.normalize("NFKD", name).casefold()
        plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
        return " ".join(re.findall(r"[^\W_]+", plain)) or name

    strangers = {loosely(label): label for label in labels if label not in names}
    if misspelt := sorted((strangers[key], n) for n in names if (key := loosely(n)) in strangers):
        label, name = misspelt[0]
        raise UsageError(
            f"{len(misspelt)} of the labels differ from an enrolled name only in case, accents or "
            f"punctuation, such as {label!r} for {name!r}; spell them as `morf list` does"
        )


def _mislabelled(
    searcher: Searcher, faces: Sequence[Described], trials: Sequence[Trial]
) -> list[Reject | None]:
    """For each face, a reject if it is plainly someone else's. Raises if many are."""
    suspects = [at for at, t in enumerate(trials) if t.result.subject not in (None, t.truth)]
    rejects: list[Reject | None] = [None] * len(faces)
    strictly = searcher.trials_with([faces[at] for at in suspects], {}, _CERTAIN)
    for at, (label, result, _) in zip(suspects, strictly, strict=True):
        if result.subject:
            reason = f"it is labelled {label!r}, but shows {result.subject!r}"
            rejects[at] = Reject(result.probe, reason, label)
    certain = sum(map(bool, rejects))
    if certain > _MOST_MISLABELLED * len(faces) or len(suspects) > _MOST_MISNAMED * len(faces):
        label, result, _ = trials[max(suspects, key=lambda at: trials[at].result.score or 0)]
        raise UsageError(
            f"the labels don't fit the gallery: {len(suspects)} of {len(faces)} probes show "
            f"someone else; {result.probe} is labelled {label!r}, but shows {result.subject!r}"
        )
    return rejects


def _held_out_trials(
    searcher: Searcher,
    faces: Sequence[Described],
    rows: Sequence[Comparisons],
    key: str,
    fpir: float,
) -> list[Trial]:
    """Each face's trial under a fit to the other folds' people."""
    people = {name: at for at, name in enumerate(dict.fromkeys(face.truth for face in faces))}
    if len(people) < FOLDS:
        raise UsageError(f"calibration needs probes of {FOLDS} people or more, to hold some out")
    trials: list[Trial] = []
    for fold in range(FOLDS):
        held = [people[face.truth] % FOLDS == fold for face in faces]
        fitted = fit_calibration([row for row, out in zip(rows, held, strict=True) if not out])
        settings: dict[str, Any] = {key: as_setting(fitted)}
        trials += searcher.trials_with(compress(faces, held), settings, fpir)
    return trials


def _is_worse(before: Rates, after: Rates, fpir: float) -> bool:
    """Right names may be given up only for fewer wrong ones: a few, or more to mend the rate."""
    if after.strangers_named >= before.strangers_named:
        rises = after.strangers_named > before.strangers_named and after.breaks(fpir)
        return rises or after.named < before.named
    return after.named < before.named * (0.5 if before.breaks(fpir) else 0.95)
