"""The strangers that the packaged calibration learns from: ordinary photos, and poor copies."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.faces.alignment import main_face
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.indexed import Conditions
from morf_dist.matching.network import unit_rows
from morf_dist.networks.network import Network
from morf_dist.training.degradations import degraded

PEOPLE_PER_SOURCE = 50
ORIGINAL = -1
_BATCH = 256


class Reference(NamedTuple):
    """A row for each face."""

    people: Array
    sources: Array
    """ORIGINAL, or the number of the way in which the copy was spoiled."""
    crops: Array
    conditions: Array
    flaws: Array
    embeddings: Mapping[str, Array]
    """Of length 1, by the network's name."""


def read_reference(photos: Sequence[Entry], networks: Sequence[Network]) -> Reference:
    """`photos` has one of each person. Those without a face are passed over."""
    found, batches = _faces(photos), []
    while batch := list(islice(found, _BATCH)):
        people, sources, faces = zip(*batch, strict=True)
        crops, conditions = [face.crop for face in faces], list(map(Conditions.of, faces))
        flaws = [Flaws.of(face.crop, face.resolution) for face in faces]
        embeddings = [unit_rows(network.embed(faces)) for network in networks]
        batches.append((people, sources, crops, conditions, flaws, *embeddings))
    columns = [np.concatenate(column) for column in zip(*batches, strict=True)]
    names = (network.name for network in networks)
    return Reference._make([*columns[:5], dict(zip(names, columns[5:], strict=True))])


def _faces(photos: Sequence[Entry]) -> Iterator[tuple[int, int, Face]]:
    for person, photo in enumerate(photos):
        with suppress(Rejected):
            image, source = decode(photo.read()), person // PEOPLE_PER_SOURCE
            face = main_face(image, "auto")
            yield person, ORIGINAL, face
            yield person, source, main_face(degraded(image, face, source), "auto")
