"""Which of the photos under one name clearly show somebody else.

A photo is held against a group by the mean of 10^score over the group's photos. A stranger's
chance of passing then hardly grows with the group, and one close photo is still enough.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from morf_dist.calibration.pairs import EmbeddingScorer
from morf_dist.core.arrays import Array
from morf_dist.core.person import Photo
from morf_dist.enrolment.photo_conditions import conditions_of
from morf_dist.faces.quality import USABLE
from morf_dist.gallery.embeddings import evenly_spaced
from morf_dist.matching.matcher import Matcher
from morf_dist.networks.dlib_resnet import DlibResNet
from morf_dist.networks.edgeface import EdgeFace

# Under this score a photo is not the person. A stronger network leaves room to ask for more.
# Any other network's scores are a low estimate, so little is asked of it.
_NEEDED_BY_NETWORK, _NEEDED = {DlibResNet.name: 1.45, EdgeFace.name: 2.8}, 0.3
# A photo that scores this well may vouch for further ones.
_CERTAIN = 4.5
# Up to this much more is asked of many photos of one face: they are not all poor by chance.
_OF_MANY = 2.0
# How much less is asked in the harshest light, of the smallest face, and of the poorest photo.
_HARSH, _COARSE, _POOR = 4.0, 1.0, 2.0
_MOST_REFERENCES = 256

_OTHER = "this is not the person in the other photos of {0!r}"
_MIXED = "the photos of {0!r} show different people, and none is in most of them"
_ADVICE = "; give a namesake a name of their own, or --allow-conflicts if it is one person"
_NESTED = "; if {1} is a folder of people, enrol that folder itself"


class MisfiledPhotos:
    """The verdict depends on the name's photos alone, whoever else the gallery holds."""

    def __init__(self, matcher: Matcher) -> None:
        self._scorer = EmbeddingScorer(matcher, np.empty((0, 0), np.float32))
        self._needed = _NEEDED_BY_NETWORK.get(matcher.network or "", _NEEDED)

    def find(
        self, name: str, stored: Sequence[Photo], new: Sequence[Photo], paths: Mapping[str, str]
    ) -> dict[str, str]:
        """The reason for each of the `new` photos that must be rejected. Keys are digests.

        `stored` photos say who the person is. Without any, it is whoever is in most of the photos.
        """
        if not new or len(stored) + len(new) < 2:
            return {}
        belongs = _Likeness(self._scorer, stored, new).members(self._needed)[len(stored) :]
        if belongs.all():
            return {}
        files = [PurePosixPath(paths[photo.origin.digest]) for photo in new]
        home = next((up for up in files[0].parents if up.name == name), None)
        own = _own_subfolders(home, files, belongs)
        # However many photos its first person has, a folder of people's folders is nobody's.
        if not stored and len(own) > 1 and 2 * sum(own) <= len(own):
            belongs[:] = False
        reason = _OTHER if stored or belongs.any() else _MIXED
        nested = home and (not all(own) if len(own) > 1 else reason == _MIXED and len(new) > 2)
        reason += _NESTED if nested else _ADVICE
        return {
            photo.origin.digest: reason.format(name, home)
            for photo, verdict in zip(new, belongs, strict=True)
            if not verdict
        }


class _Likeness:
    """Each of a name's photos, the stored ones first, against a bounded number of them."""

    def __init__(
        self, scorer: EmbeddingScorer, stored: Sequence[Photo], new: Sequence[Photo]
    ) -> None:
        photos = [*stored, *new]
        self._stored = np.arange(len(photos)) < len(stored)
        kinds = np.flatnonzero(self._stored), np.flatnonzero(~self._stored)
        self._references = np.hstack([evenly_spaced(kind, _MOST_REFERENCES) for kind in kinds])
        rows = scorer.prepare(np.stack([photo.embedding for photo in photos]))
        self._scores = scorer.scores(rows, rows[self._references]).clip(-30, 30)
        self._allowances = np.array([_allowance(photo) for photo in photos])

    def members(self, needed: float) -> Array:
        """Which photos show the person; none if there is no telling who that is."""
        start = self._stored if self._stored.any() else self._seed(needed)
        core = _grown(start, lambda group: self._support(group) >= _CERTAIN)
        plausible = core | (self._lenient_support(core) >= needed)
        # Among many strangers some pass by chance, and would then let in the rest.
        if 2 * plausible.sum() + self._stored.any() <= len(core):
            return core & self._stored.any()
        return _grown(plausible, lambda group: self._lenient_support(group) >= needed)

    def _seed(self, needed: float) -> Array:
        """The one photo, among those in the best conditions, that most others are like."""
        allowances = self._allowances[self._references]
        votes = np.clip(self._scores - needed, 0, 1).sum(axis=0)
        best = np.where(allowances <= allowances.min() + 1, votes, -1).argmax()
        return np.arange(len(self._scores)) == self._references[best]

    def _support(self, group: Array) -> Array:
        """Each photo's score against the group."""
        return np.log10(np.mean(10 ** self._scores[:, group[self._references]], axis=1))

    def _lenient_support(self, group: Array) -> Array:
        """The same with allowances, and averaged over photos that certainly show one person.

        Otherwise a namesake would have as many chances as photos.
        """
        allowances = np.maximum(self._allowances, self._allowances[group].min())
        own = self._support(group) + allowances
        fellows = (self._scores >= _CERTAIN) & ~group[self._references]
        count = np.maximum(fellows.sum(axis=1), 1)
        mean = np.where(fellows.any(axis=1), fellows @ own[self._references] / count, own)
        return mean - _OF_MANY * (1 - 1 / count)


def _grown(group: Array, passing: Callable[[Array], Array]) -> Array:
    """The group with the photos that pass against it, until no more do."""
    while (larger := group | passing(group)).sum() > group.sum():
        group = larger
    return group


def _allowance(photo: Photo) -> float:
    """How much lower a right photo may score, for what weakens a network."""
    harshness, coarseness, _ = conditions_of(photo)
    poverty = 0 if photo.quality is None else np.interp(photo.quality, (USABLE, 0.5), (1, 0))
    return float(max(_HARSH * harshness, _COARSE * coarseness, _POOR * poverty))


def _own_subfolders(
    home: PurePosixPath | None, files: Sequence[PurePosixPath], belongs: Array
) -> list[bool]:
    """For the person's folder and each one in it, whether most of its photos show the person."""
    verdicts = defaultdict(list)
    for file, verdict in zip(files, belongs.tolist(), strict=True):
        verdicts[next((up for up in file.parents if up.parent == home), None)].append(verdict)
    return [2 * sum(each) > len(each) for each in verdicts.values()]
