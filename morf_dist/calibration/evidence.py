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


class Enrolled:
    """A person's template, and the traits of each photo, made when a probe first needs them."""

    def __init__(self, matcher: Matcher, gallery: AugmentedGallery) -> None:
        self.template = matcher.template(gallery)
        self._gallery, self.photos = gallery, gallery.person.photos
        self.attractions: dict[int, float] = {}
        self._flaws: dict[int, Flaws] = {}

    @cached_property
    def _units(self) -> Array:
        return unit_rows(self._gallery.embeddings)

    def nearest_photo(self, query: NetworkQuery) -> int:
        return int(np.vecdot(self._units, query.embedding).argmax()) if self.photos[1:] else 0

    def flaws(self, photo: int) -> Flaws:
        if photo not in self._flaws:
            self._flaws[photo] = Flaws.of(self.photos[photo].crop, self.photos[photo].resolution)
        return self._flaws[photo]


def evidence(matcher: Matcher, queries: Sequence[Any], people: Sequence[Enrolled]) -> Array:
    """A row for each pair, (queries, people, width); a plain matcher's row is its score."""
    templates = [person.template for person in people]
    if not isinstance(matcher, Indexed):
        return np.stack([matcher.score(queries, template) for template in templates], 1)[..., None]
    table = np.array([matcher.evidence(query, templates) for query in queries])
    if not (network := network_matcher(matcher)):
        return table
    traits = [_traits(network, network_query(query), people) for query in queries]
    return np.concatenate([table, traits], axis=2)


def _traits(network: NetworkMatcher, query: NetworkQuery, people: Sequence[Enrolled]) -> Array:
    """Of each person's photo that is nearest to the probe, (people, PHOTO_TRAITS)."""
    photos = [(person, person.nearest_photo(query)) for person in people]
    traits = np.zeros((len(people), PHOTO_TRAITS))
    profile = fitted_profile(network.face_network, packaged())
    if profile and profile.crowding:
        if new := [(person, at) for person, at in photos if at not in person.attractions]:
            units = unit_rows(np.array([person.photos[at].embedding for person, at in new]))
            for (person, at), attraction in zip(new, profile.crowding(units).tolist(), strict=True):
                person.attractions[at] = attraction
        traits[:, 0] = [person.attractions[at] for person, at in photos]
    # Flaws count only if the probe has some too, so most searches never read a crop.
    if any(query.flaws) or query.conditions.tightness:
        traits[:, 1:] = [person.flaws(at) for person, at in photos]
    return traits


def row_width(matcher: Matcher) -> int:
    channels = len(matcher.absolute) if isinstance(matcher, Indexed) else 1
    return channels + (PHOTO_TRAITS if network_matcher(matcher) else 0)


def network_matcher(matcher: Matcher) -> NetworkMatcher | None:
    """The part of `matcher` that gives its first channel, if that is a network's."""
    part = matcher.by_network if isinstance(matcher, Fused) else matcher
    return part if isinstance(part, NetworkMatcher) else None


def network_query(query: FusedQuery | NetworkQuery) -> NetworkQuery:
    return query.network if isinstance(query, FusedQuery) else query
