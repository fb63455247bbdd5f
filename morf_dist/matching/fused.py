"""`fused`: the network and block correlation, weighted by what the probe shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.core.training import TrainingSet
from morf_dist.matching.blocks import BlockQuery, Blocks, BlockTemplate
from morf_dist.matching.indexed import Conditions, Indexed, Lookup
from morf_dist.matching.network import EightBitResNet, NetworkQuery, ResNet
from morf_dist.relighting.augmented import AugmentedGallery

# The share of block correlation in the harshest light. In even light the network has it all,
# unless the face is coarse or tightly cut, which weaken the network and not the blocks.
HARSH_SHARE, COARSE_SHARE, TIGHT_SHARE = 0.65, 0.3, 0.35


class FusedQuery(NamedTuple):
    network: NetworkQuery
    blocks: BlockQuery

    @property
    def conditions(self) -> Conditions:
        return self.blocks.conditions


class Fused(Indexed):
    network = ResNet.network
    reads_codes_of = ("fused",)
    fields = ResNet.fields + Blocks.fields
    absolute = ResNet.absolute + Blocks.absolute

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.resnet, self.blocks = EightBitResNet(model), Blocks(model)

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        return Blocks.learn(training, model)

    def embed(self, faces: Sequence[Face]) -> Array:
        return self.resnet.embed(faces)

    def template(self, gallery: AugmentedGallery) -> tuple[Array, BlockTemplate]:
        return self.resnet.template(gallery), self.blocks.template(gallery)

    def queries(self, faces: Sequence[Face]) -> Sequence[FusedQuery]:
        return list(map(FusedQuery, self.resnet.queries(faces), self.blocks.queries(faces)))

    def shares(self, query: FusedQuery) -> Array:
        harshness, coarseness, tightness = query.conditions
        even = COARSE_SHARE * coarseness + TIGHT_SHARE * tightness
        share = even + (HARSH_SHARE - even) * harshness
        return np.array([1 - share, share])

    def evidence(
        self, query: FusedQuery, templates: Sequence[tuple[Array, BlockTemplate]]
    ) -> Array:
        for_network, for_blocks = zip(*templates, strict=True)
        evidence = np.zeros((len(templates), 2))
        evidence[:, :1] = self.resnet.evidence(query.network, for_network)
        if self.shares(query)[1]:
            self.blocks.quick = self.quick
            evidence[:, 1:] = self.blocks.evidence(query.blocks, for_blocks)
        return evidence

    def codes(self, gallery: AugmentedGallery) -> Array:
        return np.hstack([self.resnet.codes(gallery), self.blocks.codes(gallery)])

    def lookup(self, query: FusedQuery) -> Lookup:
        lookups = (self.resnet.lookup(query.network), self.blocks.lookup(query.blocks))
        shared = zip(self.shares(query), lookups, strict=True)
        return {field: share * each[field] for share, each in shared if share for field in each}

    def shortlist_margin(self, query: FusedQuery) -> float:
        margins = (
            self.resnet.shortlist_margin(query.network),
            self.blocks.shortlist_margin(query.blocks),
        )
        return float(self.shares(query) @ margins)
