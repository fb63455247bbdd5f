"""`python -m morf_dist.training.profiles PHOTOS OUT` fits assets/calibration.npz.

PHOTOS is a source with one ordinary photo of each of some thousands of people.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from morf_dist.calibration.crowding import Crowding
from morf_dist.calibration.normalisation import TAIL
from morf_dist.calibration.profiles import BLOCKS, UNKNOWN, estimated_profile, find_profile
from morf_dist.core.arrays import Array
from morf_dist.core.model import Model, default_model
from morf_dist.core.storage import write_bytes
from morf_dist.inputs.sources import Entry, list_source
from morf_dist.matching.block_features import ShiftedBlocks, blocks_of, quantised_detail
from morf_dist.matching.blocks import SPREAD
from morf_dist.matching.network import NetworkMatcher, unit_rows
from morf_dist.networks.catalogue import network_file
from morf_dist.training.reference import ORIGINAL, Reference, read_reference
from morf_dist.training.tails import fit_tail

NETWORKS = ("dlib", "edgeface")
# A face's crowding is its mean likeness to this share of the reference.
NEAREST_SHARE = 0.005
# No direction is shipped that is the average of fewer faces, so none is anybody's template.
CLUSTERS, SMALLEST_CLUSTER = 192, 30
# The first guess at a tail is a straight line from the share TAIL down to this one.
FAR_TAIL = 1e-4
# Where 1% is promised, some aim lower. The reference was thinned of the pairs that EdgeFace finds
# most alike, and an unknown network may be worse than the known ones.
RATES = {"edgeface": 0.007, UNKNOWN: 0.006}
_RIDGE, _ROWS_AT_ONCE, _TAIL_FACES = 100, 1000, 4000


class LineUp(NamedTuple):
    """Some probes, each of which is compared with all of some other people's photos."""

    probes: Array
    photos: Array


def fit_profiles(reference: Reference, matchers: Sequence[NetworkMatcher]) -> Model:
    """The parts of assets/calibration.npz."""
    lines = list(_line_ups(reference))
    flaws = _flaw_products(reference, lines)
    fitted = Model().with_part(BLOCKS, {"shared_flaws": _fit_blocks(reference, lines, flaws)})
    uncrowded = []
    for name, units in reference.embeddings.items():
        likeness = np.concatenate([_likeness(units[a], units[b]).ravel() for a, b in lines])
        originals = units[reference.sources == ORIGINAL][:_TAIL_FACES]
        crowding = _fit_crowding(units, reference.people, originals)
        attraction = crowding(units)
        spread = _among(originals, crowding(originals)).std()
        crowding = replace(crowding, gains=crowding.gains / spread)
        both = np.concatenate(
            [np.add.outer(attraction[a], attraction[b]).ravel() for a, b in lines]
        )
        part = _fit_profile(_among(originals, spread * crowding(originals)), likeness - both, flaws)
        part["widening"] = _fit_widening(reference.sources, units, attraction, part)
        arrays = {key: np.asarray(value, np.float32) for key, value in asdict(crowding).items()}
        fitted = fitted.with_part(name, part).with_part(f"{name}-crowding", arrays)
        uncrowded.append(_fit_profile(_among(originals, np.zeros(len(originals))), likeness, flaws))
    # Another network is taken to be as bad as the worst of these, in each respect.
    worst = {key: np.max([p[key] for p in uncrowded], axis=0) for key in ("tail", "shared_flaws")}
    return _with_fitted_tails(fitted.with_part(UNKNOWN, worst), reference, matchers)


def _with_fitted_tails(
    guessed: Model, reference: Reference, matchers: Sequence[NetworkMatcher]
) -> Model:
    fitted, as_unknown = guessed, []
    for matcher in matchers:
        name, first = matcher.face_network.name, partial(find_profile, matcher, fitted=guessed)
        tail = fit_tail(matcher, reference, first, RATES.get(name, TAIL))
        fitted = fitted.with_part(name, {"tail": tail})
        estimated = partial(estimated_profile, matcher, fitted=guessed)
        as_unknown.append(fit_tail(matcher, reference, estimated, RATES[UNKNOWN]))
    return fitted.with_part(UNKNOWN, {"tail": np.max(as_unknown, axis=0)})


def _likeness(left: Array, right: Array) -> Array:
    """Minus the log distance of each pair."""
    return -0.5 * np.log(np.maximum(2 - 2 * left @ right.T, 1e-6))


def _among(units: Array, attraction: Array) -> Array:
    """The likeness of each pair of `units`, less what both attract."""
    likeness = _likeness(units, units) - np.add.outer(attraction, attraction, dtype=np.float32)
    return likeness[np.tri(len(units), k=-1, dtype=bool)]


def _fit_crowding(units: Array, people: Array, originals: Array) -> Crowding:
    """It gives likeness, and not yet spreads."""
    count, nearest = max(round(NEAREST_SHARE * len(units)), 1), []
    for start in range(0, len(units), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        likeness = np.where(people[rows, None] == people, -9, _likeness(units[rows], units))
        nearest.append(np.partition(likeness, -count, axis=1)[:, -count:].mean(axis=1))
    target, mean = np.concatenate(nearest), units.mean(axis=0)
    crowding = Crowding(mean, _directions(unit_rows(units - mean)), np.empty(0), np.empty(0))
    features = crowding.features(units).astype(float)
    ridge = _RIDGE * np.diag(features.var(axis=0))
    weights = np.linalg.solve(features.T @ features + ridge, features.T @ (target - target.mean()))
    crowding = replace(crowding, weights=weights / target.std())

    half = min(len(originals) // 2, 1500)
    left, right = originals[:half], originals[half : 2 * half]
    powers = crowding.powers(left)[:, None] + crowding.powers(right)
    gains = _fit_quantile(powers.reshape(-1, 2), _likeness(left, right).ravel(), 10 * FAR_TAIL)
    return replace(crowding, gains=gains)


def _directions(units: Array) -> Array:
    """Spherical k-means, which drops the small clusters as it goes."""
    centres = np.random.default_rng(0).permutation(units)[:CLUSTERS]
    for step in range(1, 16):
        labels = (units @ centres.T).argmax(axis=1)
        large = np.flatnonzero(np.bincount(labels) >= min(3 * step, SMALLEST_CLUSTER))
        centres = unit_rows((labels == large[:, None]).astype(np.float32) @ units)
    return centres


def _fit_profile(ordinary: Array, lined_up: Array, flaws: Array) -> dict[str, Array]:
    """From the likeness of pairs of original photos, and of the line-ups' pairs."""
    mean, spread = ordinary.mean(), ordinary.std()
    start, far = (np.quantile(ordinary, [1 - TAIL, 1 - FAR_TAIL]) - mean) / spread
    weights = _fit_quantile(flaws.reshape(len(flaws), -1), lined_up / spread, TAIL)
    return {
        "distance": np.exp(-mean),
        "spread": spread,
        "tail": np.array([start, (far - start) / np.log(TAIL / FAR_TAIL)]),
        "shared_flaws": weights.reshape(flaws.shape[1:]),
    }


def _fit_widening(sources: Array, units: Array, attraction: Array, part: dict[str, Array]) -> Array:
    """How the distance from strangers' mean to their tail grows with the mean, across sources."""
    groups = (sources == number for number in np.unique(sources[sources != ORIGINAL]))
    pairs = [_among(units[group], attraction[group]) for group in groups if group.sum() > 2]
    means = (np.array([each.mean() for each in pairs]) + np.log(part["distance"])) / part["spread"]
    reaches = np.array([np.quantile(each, 1 - TAIL) - each.mean() for each in pairs])
    growth = reaches / (part["spread"] * part["tail"][0]) - 1
    return np.maximum(means @ growth / (means @ means), 0)


def _fit_blocks(reference: Reference, lines: Sequence[LineUp], flaws: Array) -> Array:
    """On the photos alone, since relighting takes a model. What the probe adds is the model's."""
    scores = []
    for probes, photos in lines:
        blocks = blocks_of(reference.crops[photos]).astype(np.float32)
        scores += [
            ShiftedBlocks(quantised_detail(reference.crops[p])).correlate(blocks) for p in probes
        ]
    weights = _fit_quantile(flaws.reshape(len(flaws), -1), np.concatenate(scores) / SPREAD, TAIL)
    shared = weights.reshape(flaws.shape[1:])
    shared[:, 0] = 0
    return shared


def _line_ups(reference: Reference) -> Iterator[LineUp]:
    """Each source against itself, against another source, and against original photos."""
    numbers = np.unique(reference.sources[reference.sources != ORIGINAL])
    groups = [np.flatnonzero(reference.sources == number) for number in numbers]
    originals = np.array_split(np.flatnonzero(reference.sources == ORIGINAL), len(groups))
    for at, group in enumerate(groups):
        half, other = len(group) // 2, (at + 2 + at % 11) % len(groups)
        lines = (
            LineUp(group[:half], group[half:]),
            LineUp(group[half:], group[:half]),
            LineUp(group[::4], groups[other][:half]),
            LineUp(group[1::4], originals[other][:half]),
            LineUp(originals[at][::3], originals[other][:half]),
        )
        yield from (line for line in lines if len(line.probes) and len(line.photos))


def _flaw_products(reference: Reference, lines: Sequence[LineUp]) -> Array:
    """For each pair, what `Profile.shared_flaws` weighs."""
    as_probe = np.column_stack([reference.flaws, reference.conditions[:, 2]])
    as_photo = np.column_stack([np.ones(len(reference.flaws)), reference.flaws])
    products = [np.einsum("ap,bq->abpq", as_probe[a], as_photo[b]) for a, b in lines]
    return np.concatenate(
        [each.reshape(-1, *each.shape[2:]) for each in products], dtype=np.float32
    )


def _fit_quantile(features: Array, values: Array, share: float) -> Array:
    """Weights, none negative, under which the same `share` of `values` lies above any features."""
    unit = float(values.std())
    scaled = ((values - np.quantile(values, 1 - share)) / unit).astype(np.float32)
    features = features.astype(np.float32)

    def loss(weights: Array) -> tuple[float, Array]:
        errors = scaled - np.float32(weights[0]) - features @ weights[1:].astype(np.float32)
        slopes = ((errors > 0) - np.float32(share)) / np.float32(share * len(errors))
        # A little ridge settles the weights that few pairs speak for.
        ridge = 0.001 * np.append(0, weights[1:])
        value = np.sum(slopes * errors, dtype=float) + ridge @ weights / 2
        return float(value), ridge - np.append(slopes.sum(), slopes @ features)

    count = features.shape[1]
    bounds = [(None, None), *[(0, None)] * count]
    return unit * minimize(loss, np.zeros(1 + count), jac=True, bounds=bounds).x[1:]


if __name__ == "__main__":
    entries = [e for e in list_source(sys.argv[1], labelled=False) if isinstance(e, Entry)]
    matchers = [NetworkMatcher(default_model().with_network(network_file(n))) for n in NETWORKS]
    found = read_reference(entries, [matcher.face_network for matcher in matchers])
    write_bytes(sys.argv[2], fit_profiles(found, matchers).to_bytes())
