"""`fused`: any face network and block correlation, weighted by what the probe shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.core.training import TrainingSet
from morf_dist.matching.blocks import BlockQuery, Blocks, BlockTemplate
from morf_dist.matching.indexed import Conditions, Indexed, Lookup
from morf_dist.matching.network import NetworkMatcher, NetworkQuery
from morf_dist.relighting.augmented import AugmentedGallery


class FusedQuery(NamedTuple):
    network: NetworkQuery
    blocks: BlockQuery | None
    """None if the network has the whole score."""

    @property
    def conditions(self) -> Conditions:
        return self.network.conditions


class Fused(Indexed):
    network_matcher = NetworkMatcher
    """A subclass may name another, to fuse a network of its own."""
    takes_network = True
    absolute = NetworkMatcher.absolute + Blocks.absolute

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.by_network, self.blocks = self.network_matcher(model), Blocks(model)
        self.network = self.by_network.network
        self._has_light_codes = not self.by_network.face_network.shortlists_alone
        self._coders = [self.by_network, *([self.blocks] if self._has_light_codes else [])]
        self.fields = tuple(field for coder in self._coders for field in coder.fields)
        self.code_kinds = frozenset(kind for coder in self._coders for kind in coder.code_kinds)

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        return Blocks.learn(training, model)

    def embed(self, faces: Sequence[Face]) -> Array:
        return self.by_network.embed(faces)

    def template(self, gallery: AugmentedGallery) -> tuple[Array, BlockTemplate]:
        return self.by_network.template(gallery), self.blocks.template(gallery)

    def queries(self, faces: Sequence[Face]) -> Sequence[FusedQuery]:
        queries = [FusedQuery(query, None) for query in self.by_network.queries(faces)]
        return [
            query._replace(blocks=self.blocks.query(face.crop, query.conditions))
            if self.shares(query)[1]
            else query
            for face, query in zip(faces, queries, strict=True)
        ]

    def shares(self, query: FusedQuery) -> Array:
        """The network has it all, but for what weakens it and not the blocks."""
        harshness, coarseness, tightness = query.conditions
        weaknesses = self.by_network.face_network.weaknesses
        even = weaknesses.small_face * coarseness + weaknesses.tight_crop * tightness
        share = even + (weaknesses.harsh_light - even) * harshness
        return np.array([1 - share, share])

    def evidence(
        self, query: FusedQuery, templates: Sequence[tuple[Array, BlockTemplate]]
    ) -> Array:
        for_network, for_blocks = zip(*templates, strict=True)
        evidence = np.zeros((len(templates), 2))
        evidence[:, :1] = self.by_network.evidence(query.network, for_network)
        if query.blocks:
            self.blocks.quick = self.quick
            evidence[:, 1:] = self.blocks.evidence(query.blocks, for_blocks)
        return evidence

    def codes(self, gallery: AugmentedGallery) -> Array:
        return np.hstack([coder.codes(gallery) for coder in self._coders])

    def lookup(self, query: FusedQuery) -> Lookup:
        lookups = [self.by_network.lookup(query.network)]
        if query.blocks and self._has_light_codes:
            lookups.append(self.blocks.lookup(query.blocks))
        shared = zip(self.shares(query), lookups, strict=False)
        return {field: share * each[field] for share, each in shared for field in each}

    def shortlist_margin(self, query: FusedQuery) -> float:
        margins = (
            self.by_network.shortlist_margin(query.network),
            self.blocks.shortlist_margin(query.blocks) if query.blocks else 0,
        )
        return float(self.shares(query) @ margins)
