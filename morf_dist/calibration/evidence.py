"""What a search needs to know of a probe and a person: a row of numbers, whatever the matcher.

A row holds the matcher's evidence. With a network, it goes on to describe the person's photo that
is nearest to the probe: how much it attracts strangers, in spreads, and then its flaws.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from morf_dist.calibration.profiles import fitted_profile, packaged
from morf_dist.core.arrays import Array
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.fused import Fused, FusedQuery
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import Matcher
from morf_dist.matching.network import NetworkMatcher, NetworkQuery, unit_rows
from morf_dist.relighting.augmented import AugmentedGallery

PHOTO_TRAITS = 1 + len(Flaws._fields)
_FLAWLESS = Flaws(*[0.0] * len(Flaws._fields))


class Enrolled:
    """A person's template, and the traits of each photo, made when a probe first needs them."""

    def __init__(self, matcher: Matcher, gallery: AugmentedGallery) -> None:
        self.template = matcher.template(gallery)
        self._gallery, self._network = gallery, network_matcher(matcher)
        self._attractions: dict[int, float] = {}
        self._flaws: dict[int, Flaws] = {}

    @cached_property
    def _units(self) -> Array:
        return unit_rows(self._gallery.embeddings)

    def traits(self, query: NetworkQuery) -> tuple[float, ...]:
        photos = self._gallery.person.photos
        at = int(np.vecdot(self._units, query.embedding).argmax()) if len(photos) > 1 else 0
        if at not in self._attractions:
            assert self._network
            profile = fitted_profile(self._network.face_network, packaged())
            crowding = profile and profile.crowding
            self._attractions[at] = float(crowding(self._units[[at]])[0]) if crowding else 0.0
        # Flaws count only if the probe has some too, so most searches never read the crop.
        if not (any(query.flaws) or query.conditions.tightness):
            return self._attractions[at], *_FLAWLESS
        if at not in self._flaws:
            self._flaws[at] = Flaws.of(photos[at].crop, photos[at].resolution)
        return self._attractions[at], *self._flaws[at]


def evidence(matcher: Matcher, queries: Sequence[Any], people: Sequence[Enrolled]) -> Array:
    """A row for each pair, (queries, people, width); a plain matcher's row is its score."""
    templates = [person.template for person in people]
    if not isinstance(matcher, Indexed):
        return np.stack([matcher.score(queries, template) for template in templates], 1)[..., None]
    table = np.stack([matcher.evidence(query, templates) for query in queries])
    if not network_matcher(matcher):
        return table
    traits = [[person.traits(query) for person in people] for query in map(network_query, queries)]
    return np.concatenate([table, traits], axis=2)


def row_width(matcher: Matcher) -> int:
    channels = len(matcher.absolute) if isinstance(matcher, Indexed) else 1
    return channels + (PHOTO_TRAITS if network_matcher(matcher) else 0)


def network_matcher(matcher: Matcher) -> NetworkMatcher | None:
    """The part of `matcher` that gives its first channel, if that is a network's."""
    part = matcher.by_network if isinstance(matcher, Fused) else matcher
    return part if isinstance(part, NetworkMatcher) else None


def network_query(query: FusedQuery | NetworkQuery) -> NetworkQuery:
    return query.network if isinstance(query, FusedQuery) else query
