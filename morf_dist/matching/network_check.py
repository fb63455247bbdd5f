"""Trying a user's network on synthetic faces, before anybody is enrolled with it."""

from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from morf_dist.core.errors import UsageError
from morf_dist.core.model import default_model
from morf_dist.core.network_file import NetworkFile
from morf_dist.core.settings import Pixels
from morf_dist.faces.cutting import cut_face
from morf_dist.matching.network import unit_rows
from morf_dist.networks.onnx_file import OnnxFile, with_conventions
from morf_dist.relighting.morf.sampling import FaceSampler

_PEOPLE, _LIGHTS = 8, ((0, 0), (25, 10))
# With a cosine above this between different people, a network sees one face in all.
_ALL_ALIKE = 0.98
# A guessed range is wrong if another sets people this many times as far apart.
_MUCH_BETTER = 2.5


class _Trial(NamedTuple):
    cosine: float
    """The median between different people."""
    recognised: int
    """How many people are nearest to themselves under another light."""

    @property
    def works(self) -> bool:
        return self.cosine < _ALL_ALIKE and self.recognised > _PEOPLE // 4

    def beats(self, other: "_Trial") -> bool:
        further_apart = 1 - self.cosine > _MUCH_BETTER * (1 - other.cosine)
        return self.works and further_apart and self.recognised >= other.recognised


def checked_network(given: NetworkFile) -> NetworkFile:
    """`given` with its conventions settled. Raises `UsageError` if it cannot tell faces apart."""
    file = with_conventions(given)
    as_fed = _trial(file)
    if as_fed.works and given.pixels:
        return file
    others = {p: _trial(replace(file, pixels=p)) for p in get_args(Pixels) if p != file.pixels}
    better = [p for p, t in others.items() if (t.beats(as_fed) if as_fed.works else t.works)]
    if as_fed.works and not better:
        return file
    hint = "It fails with every other range too; is it a face recognition network?"
    if better:
        hint = (
            f"It works with {' or '.join(f'--pixels={p}' for p in better)}; see its makers' notes."
        )
    raise UsageError(
        f"the network cannot tell faces apart when it gets pixels as {file.pixels}: "
        f"different people have a cosine of {as_fed.cosine:.5g}. {hint}"
    )


def _trial(file: NetworkFile) -> _Trial:
    network, sampler = OnnxFile(file), FaceSampler(default_model())
    photos = [[sampler.photo(person, light) for person in range(_PEOPLE)] for light in _LIGHTS]
    enrolled, probes = (
        unit_rows(network.embed([cut_face(photo, np.eye(2, 3)) for photo in row])) for row in photos
    )
    cosines, same = probes @ enrolled.T, np.eye(_PEOPLE, dtype=bool)
    recognised = cosines[same] > np.where(same, -1, cosines).max(axis=1)
    return _Trial(float(np.median(cosines[~same])), int(recognised.sum()))
