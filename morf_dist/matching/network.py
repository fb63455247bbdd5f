"""A face network alone. It wins on pose and expression.

Relit images don't help a network, so a person's gallery is just the enrolled photos.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.core.network_file import BUILT_IN
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.indexed import Conditions, Indexed, Lookup, as_code
from morf_dist.networks.catalogue import open_network
from morf_dist.networks.dlib_resnet import DlibResNet
from morf_dist.networks.network import Network
from morf_dist.relighting.augmented import AugmentedGallery

# As a share of strangers' distance: any closer, and two photos count as copies of each other.
_ALIKE = 0.05


@dataclass(frozen=True)
class NetworkQuery:
    conditions: Conditions
    embedding: Array
    """Of length 1."""
    flaws: Flaws


class NetworkMatcher(Indexed):
    """Evidence is minus the log distance, in which chance near misses thin out exponentially."""

    takes_network = True
    code_kinds = frozenset({"embedding"})
    absolute = (True,)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.face_network = self.open(model)
        self.network = self.face_network.name
        self.fields = ((0, self.face_network.width),)

    def open(self, model: Model) -> Network:
        """The network to use. A subclass may return a `Network` of its own."""
        return open_network(model.network)

    def embed(self, faces: Sequence[Face]) -> Array:
        return self.face_network.embed(faces)

    def template(self, gallery: AugmentedGallery) -> Array:
        return unit_rows(gallery.embeddings)

    def queries(self, faces: Sequence[Face]) -> Sequence[NetworkQuery]:
        pairs = zip(faces, unit_rows(self.embed(faces)), strict=True)
        return [
            NetworkQuery(Conditions.of(face), unit, Flaws.of(face.crop, face.resolution))
            for face, unit in pairs
        ]

    def evidence(self, query: NetworkQuery, templates: Sequence[Array]) -> Array:
        cosines = np.vecdot(np.concatenate(templates), query.embedding)
        best = np.maximum.reduceat(cosines, np.cumsum([0, *map(len, templates[:-1])]))
        return self.evidence_of(best[:, None])

    def evidence_of(self, cosines: Array) -> Array:
        squared = (2 - 2 * cosines) / self.face_network.stranger_distance**2
        return np.log(squared + _ALIKE**2) * (-0.5 / self.face_network.stranger_spread)

    def cosine_of(self, evidence: Array) -> Array:
        """The inverse of `evidence_of`."""
        squared = np.exp(-2 * self.face_network.stranger_spread * evidence) - _ALIKE**2
        return 1 - squared * self.face_network.stranger_distance**2 / 2

    def codes(self, gallery: AugmentedGallery) -> Array:
        units, fits = unit_rows(gallery.embeddings), gallery.person.fits
        # A fit of several photos stands for them all.
        return _code(units.mean(axis=0)[None] if len(fits) == 1 else units[[f.photo for f in fits]])

    def lookup(self, query: NetworkQuery) -> Lookup:
        distance, spread = self.face_network.stranger_distance, self.face_network.stranger_spread
        # The slope of evidence by cosine, among the close strangers who compete for a shortlist.
        slope = 1 / (spread * (distance * np.exp(-3 * spread)) ** 2)
        return {self.fields[0]: query.embedding * slope / _code_length(query.embedding)}

    def shortlist_margin(self, query: NetworkQuery) -> float:
        return 0.4


class ResNet(NetworkMatcher):
    """The built-in network in floats, where its embeddings equal dlib's."""

    takes_network = False

    def open(self, model: Model) -> Network:
        if model.network != BUILT_IN:
            raise UsageError("the resnet matcher is dlib's network; for another, use `network`")
        return DlibResNet(exact=True)


class Onnx(NetworkMatcher):
    """A network that was given, and never the built-in one."""

    def open(self, model: Model) -> Network:
        if model.network == BUILT_IN:
            raise UsageError("the onnx matcher needs a network: enrol with --network FILE")
        return super().open(model)


def unit_rows(vectors: Array) -> Array:
    return vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + np.float32(1e-9))


def _code(vectors: Array) -> Array:
    return as_code(vectors, _code_length(vectors))


def _code_length(vectors: Array) -> float:
    """As long as it can be while hardly any number passes 127."""
    return 32 * vectors.shape[-1] ** 0.5
