"""`resnet` and `onnx`: face networks. They win on pose and expression.

Relit images don't help a network, so a person's gallery is just the enrolled photos.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.matching.indexed import Conditions, Indexed, Lookup, as_code
from morf_dist.networks.inference import ArcFaceNetwork, resnet_embeddings
from morf_dist.relighting.augmented import AugmentedGallery

# As a share of the usual distance: any closer, and two photos count as copies of each other.
_ALIKE = 0.05


@dataclass(frozen=True)
class NetworkQuery:
    conditions: Conditions
    embedding: Array


class Network(Indexed):
    """Evidence is minus the log distance, in which chance near misses thin out exponentially."""

    absolute = (True,)
    usual_distance: float
    spread: float
    """Between strangers' unit vectors, roughly, and the spread of its log."""

    def run(self, chips: Array) -> Array:
        raise NotImplementedError

    def embed(self, faces: Sequence[Face]) -> Array:
        return self.run(np.array([_brightened(face.chip) for face in faces], np.uint8))

    def template(self, gallery: AugmentedGallery) -> Array:
        return _unit(gallery.embeddings)

    def queries(self, faces: Sequence[Face]) -> Sequence[NetworkQuery]:
        pairs = zip(faces, _unit(self.embed(faces)), strict=True)
        return [NetworkQuery(Conditions.of(face), unit) for face, unit in pairs]

    def evidence(self, query: NetworkQuery, templates: Sequence[Array]) -> Array:
        distances = np.linalg.norm(np.concatenate(templates) - query.embedding, axis=1)
        least = np.minimum.reduceat(distances, np.cumsum([0, *map(len, templates[:-1])]))
        return -np.log(np.hypot(least[:, None] / self.usual_distance, _ALIKE)) / self.spread

    def codes(self, gallery: AugmentedGallery) -> Array:
        units, fits = _unit(gallery.embeddings), gallery.person.fits
        # A fit of several photos stands for them all.
        return _code(units.mean(axis=0)[None] if len(fits) == 1 else units[[f.photo for f in fits]])

    def lookup(self, query: NetworkQuery) -> Lookup:
        # The slope of evidence by cosine, among the close strangers who compete for a shortlist.
        slope = 1 / (self.spread * (self.usual_distance * np.exp(-3 * self.spread)) ** 2)
        return {self.fields[0]: query.embedding * slope / _code_length(query.embedding)}

    def shortlist_margin(self, query: NetworkQuery) -> float:
        return 0.4


class ResNet(Network):
    network = "dlib-resnet"
    reads_codes_of = ("resnet", "fused")
    fields = ((0, 128),)
    usual_distance, spread = 0.57, 0.11

    def run(self, chips: Array) -> Array:
        return resnet_embeddings(chips)


class EightBitResNet(ResNet):
    def run(self, chips: Array) -> Array:
        return resnet_embeddings(chips, exact=False)


class Onnx(Network):
    network = "onnx"
    reads_codes_of = ("onnx",)
    fields = ((0, None),)
    usual_distance, spread = 1.38, 0.045

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if not model.has("onnx"):
            raise UsageError("the onnx matcher needs a network: enrol with --network FILE")
        self._network = ArcFaceNetwork(model.part("onnx")["graph"].tobytes())

    def run(self, chips: Array) -> Array:
        return self._network.embed(chips)


def _brightened(chip: Array) -> Array:
    """A dark face, raised towards the exposure that networks are trained on; others as they are."""
    levels = np.sort(chip[30:120:2, 30:120:2, 1], axis=None) + 1.0
    median, highlight = levels[len(levels) // 2], max(levels[-len(levels) // 100], 16)
    darkness = np.interp(median, (50, 90), (1, 0))
    if not darkness:
        return chip
    white = highlight * 255 / max(highlight, 200)
    gamma = np.clip(np.log(110 / 255) / np.log(min(median / white, 0.5)), 0.35, 1)
    plain = np.arange(256)
    lifted = 255 * np.minimum((plain + 1) / white, 1) ** gamma
    return cv2.LUT(chip, np.rint(plain + darkness * (lifted - plain)).astype(np.uint8))


def _unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-9))


def _code(vectors: Array) -> Array:
    return as_code(vectors, _code_length(vectors))


def _code_length(vectors: Array) -> float:
    """As long as it can be while hardly any number passes 127."""
    return 32 * vectors.shape[-1] ** 0.5
