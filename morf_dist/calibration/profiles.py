"""What is known of a network's strangers: fitted for the published networks, else estimated."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import resources

import numpy as np

from morf_dist.calibration.crowding import Crowding
from morf_dist.core.arrays import Array
from morf_dist.core.model import Model, default_model
from morf_dist.faces.cutting import cut_face
from morf_dist.matching.network import NetworkMatcher, unit_rows
from morf_dist.networks.network import Network
from morf_dist.relighting.morf.sampling import FaceSampler

UNKNOWN, BLOCKS = "unknown", "blocks"
_SYNTHETIC_PEOPLE = 16
# How many of the gallery's people the synthetic faces' mean, and their spread, count as.
_MEAN_WEIGHT, _SPREAD_WEIGHT = 3, 12
# In spreads: two photos that are more alike than this are taken to be of one person.
_SAME_PERSON = 5


@dataclass(frozen=True)
class Profile:
    mean: float
    """Of strangers' evidence, with crowding taken off; as is `spread`."""
    spread: float
    tail: Array
    """Where the exponential tail starts and its scale, in spreads."""
    shared_flaws: Array
    """What a flaw of the probe and one of the enrolled photo add together, in spreads.

    Its rows are the probe's flaws and tightness; its columns a constant and the photo's flaws.
    """
    crowding: Crowding | None = None
    widening: float = 0.0
    """By what share the spread grows, for each spread by which strangers' mean has risen."""


@cache
def packaged() -> Model:
    """What `morf_dist.training.profiles` has fitted, by the network's name."""
    return Model.from_bytes((resources.files("morf_dist") / "assets/calibration.npz").read_bytes())


def find_profile(matcher: NetworkMatcher, sample: Array, fitted: Model | None = None) -> Profile:
    """`sample` (n, D) has an embedding each of some enrolled people, and may be empty."""
    fitted = fitted or packaged()
    return fitted_profile(matcher.face_network, fitted) or estimated_profile(
        matcher, sample, fitted
    )


@lru_cache(4)
def fitted_profile(network: Network, fitted: Model) -> Profile | None:
    if not fitted.has(f"{network.name}-crowding"):
        return None
    part = fitted.part(network.name)
    return Profile(
        float(np.log(network.stranger_distance / part["distance"]) / network.stranger_spread),
        float(part["spread"] / network.stranger_spread),
        part["tail"],
        part["shared_flaws"],
        Crowding(**fitted.part(f"{network.name}-crowding")),
        float(part["widening"]),
    )


def estimated_profile(matcher: NetworkMatcher, sample: Array, fitted: Model) -> Profile:
    """It starts from synthetic faces, which are more alike than real ones and so err safely."""
    synthetic = _mutual_evidence(matcher, _synthetic_faces(matcher.face_network, matcher.model))
    mean, spread, part = float(synthetic.mean()), float(synthetic.std()), fitted.part(UNKNOWN)
    first = Profile(mean, spread, part["tail"], part["shared_flaws"])
    if len(sample) < 2:
        return first
    strangers = _mutual_evidence(matcher, unit_rows(sample))
    # If nearly all of a fair-sized sample are more alike than that, they are strangers after all.
    level = max(first.mean, float(np.quantile(np.append(strangers, [first.mean] * 8), 0.1)))
    strangers = strangers[strangers < level + _SAME_PERSON * first.spread]
    if not len(strangers):
        return first
    # That many pairs come from about this many people besides the first.
    people = np.sqrt(2 * len(strangers) + 0.25) - 0.5
    mean = np.average([first.mean, strangers.mean()], weights=[_MEAN_WEIGHT, people])
    variance = np.average([first.spread**2, strangers.var()], weights=[_SPREAD_WEIGHT, people - 1])
    return replace(first, mean=float(mean), spread=float(np.sqrt(variance)))


def _mutual_evidence(matcher: NetworkMatcher, units: Array) -> Array:
    return matcher.evidence_of((units @ units.T)[np.tri(len(units), k=-1, dtype=bool)])


@lru_cache(4)
def _synthetic_faces(network: Network, model: Model) -> Array:
    sampler = FaceSampler(model if model.has("reflectance") else default_model())
    photos = (sampler.photo(person, (0, 0)) for person in range(_SYNTHETIC_PEOPLE))
    return unit_rows(network.embed([cut_face(photo, np.eye(2, 3)) for photo in photos]))
