"""The scale of a network's tail, set so that whole searches err at the rate that they promise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from morf_dist.calibration.normalisation import COHORT, TAIL, threshold_for
from morf_dist.calibration.profiles import Profile
from morf_dist.calibration.runners_up import NEAREST, excess
from morf_dist.calibration.scoring import Scorer
from morf_dist.core.arrays import Array
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.indexed import Conditions
from morf_dist.matching.network import NetworkMatcher, NetworkQuery
from morf_dist.training.reference import ORIGINAL, Reference

PEOPLE, _GALLERIES, _PROBES, _ROUNDS = 200, 24, 300, 2


def fit_tail(
    matcher: NetworkMatcher, reference: Reference, profile: Callable[[Array], Profile], rate: float
) -> Array:
    """The tail at which `rate` of the strangers pass the default threshold among PEOPLE.

    `profile` gives a first guess, from the cohort's embeddings. The tail's start stays.
    """
    tail, threshold = profile(np.empty(0)).tail, threshold_for(TAIL, PEOPLE)
    units = reference.embeddings[matcher.face_network.name]
    for _ in range(_ROUNDS):
        random, scores = np.random.default_rng(0), []
        for _ in range(_GALLERIES):
            drawn = random.permutation(np.flatnonzero(reference.sources == ORIGINAL))
            gallery, probes = drawn[:PEOPLE], drawn[PEOPLE : PEOPLE + _PROBES]
            guess = replace(profile(units[gallery[:COHORT]]), tail=tail)
            scores += _best_scores(matcher, guess, reference, gallery, probes)
        start = -np.log10(TAIL)
        tail = tail * (1, (np.quantile(scores, 1 - rate) - start) / (threshold - start))
    return tail


def _best_scores(
    matcher: NetworkMatcher, profile: Profile, reference: Reference, gallery: Array, probes: Array
) -> list[float]:
    """What a search by the network alone gives each probe's best candidate."""
    units, scorer = reference.embeddings[matcher.face_network.name], Scorer(matcher, None, profile)
    attraction = profile.crowding(units[gallery]) if profile.crowding else np.zeros(len(gallery))
    best = []
    for probe in probes:
        evidence = matcher.evidence_of(units[gallery] @ units[probe])
        rows = np.column_stack([evidence, attraction, reference.flaws[gallery]])
        conditions, flaws = Conditions(*reference.conditions[probe]), Flaws(*reference.flaws[probe])
        query = NetworkQuery(conditions, units[probe], flaws)
        scores = scorer.judge(query, rows[:COHORT], len(gallery)).scale(rows)
        nearest = scores[np.argsort(-evidence)[:NEAREST]].tolist()
        best.append(max(nearest) - excess(nearest, len(gallery)))
    return best
