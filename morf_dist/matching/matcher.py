"""The matcher protocol, and the built-in matchers by name."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.core.plugins import find_class
from morf_dist.core.training import TrainingSet
from morf_dist.relighting.augmented import AugmentedGallery

MATCHERS = {
    "fused": "morf_dist.matching.fused:Fused",
    "blocks": "morf_dist.matching.blocks:Blocks",
    "network": "morf_dist.matching.network:NetworkMatcher",
    "resnet": "morf_dist.matching.network:ResNet",
    "onnx": "morf_dist.matching.network:Onnx",
    "l1": "morf_dist.matching.compared.pixels:L1",
    "correlation": "morf_dist.matching.compared.pixels:Correlation",
    "eigenfaces": "morf_dist.matching.compared.eigenfaces:Eigenfaces",
    "eigenfaces-3": "morf_dist.matching.compared.eigenfaces:EigenfacesWithoutThree",
    "subspace": "morf_dist.matching.compared.subspace:Subspace",
    "cone": "morf_dist.matching.compared.cone:Cone",
    "lbp": "morf_dist.matching.compared.patterns:Lbp",
    "ltp": "morf_dist.matching.compared.patterns:Ltp",
    "eltf": "morf_dist.matching.compared.patterns:Eltf",
    "haar": "morf_dist.matching.compared.haar:Haar",
    "volterra": "morf_dist.matching.compared.volterra:Volterra",
}


class Matcher:
    """Makes a template of a person's gallery and a query of a probe, and scores the pair.

    Queries travel between processes, so they must pickle.
    """

    network: str | None = None
    """Names the network behind `embed`, so that a gallery can tell whose embeddings it holds."""
    takes_network = False
    """Whether it uses whichever network the model comes with."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        """`model`, with whatever this matcher learns in `morf train` added."""
        return model

    def embed(self, faces: Sequence[Face]) -> Array:
        """What enrolment keeps of each face besides its crop, (n, D) float32."""
        return np.empty((len(faces), 0), np.float32)

    def template(self, gallery: AugmentedGallery) -> Any:
        raise NotImplementedError

    def queries(self, faces: Sequence[Face]) -> Sequence[Any]:
        raise NotImplementedError

    def score(self, queries: Sequence[Any], template: Any) -> Array:
        """One score for each query against one person; higher is more alike."""
        raise NotImplementedError


class ImageMatcher(Matcher):
    """Scores a person by the maximum over their gallery's images.

    A subclass implements `describe` and `compare`.
    """

    def describe(self, images: Array) -> Array:
        """Features (n, ...) of images (n, HEIGHT, WIDTH) uint8."""
        raise NotImplementedError

    def compare(self, probes: Array, gallery: Array) -> Array:
        """The similarity of each pair of features, (len(probes), len(gallery))."""
        raise NotImplementedError

    def template(self, gallery: AugmentedGallery) -> Array:
        return self.describe(gallery.images())

    def queries(self, faces: Sequence[Face]) -> Sequence[Array]:
        return list(self.describe(np.stack([face.crop for face in faces])))

    def score(self, queries: Sequence[Array], template: Array) -> Array:
        return self.compare(np.stack(queries), template).max(axis=1)


class GalleryTrained(Matcher):
    """A matcher that also learns from the whole gallery, anew whenever that changes."""

    state: dict[str, Array]
    """The result of `train`, set in every process before templates or queries are made."""

    def train(self, galleries: Iterable[AugmentedGallery]) -> dict[str, Array]:
        raise NotImplementedError


def matcher_class(name: str) -> type[Matcher]:
    return find_class(name, MATCHERS, Matcher)


def matcher_name(kind: type[Matcher]) -> str:
    """The one spelling of a matcher's name: the built-in one if there is one, or `module:Class`."""
    path = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, target in MATCHERS.items() if target == path), path)
