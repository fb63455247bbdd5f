"""How much a face attracts strangers, predicted from its embedding.

A face's crowding is its likeness to its nearest strangers, as in adaptive score normalisation.
A regression stands in for those strangers, so that the package holds nobody's face.
"""

from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array


@dataclass(frozen=True)
class Crowding:
    mean: Array
    """The average embedding, (D,)."""
    directions: Array
    """From `mean` towards the averages of large clusters of faces, (k, D)."""
    weights: Array
    """Of `features`. They give crowding less its average, in spreads of strangers' evidence."""
    gains: Array
    """Of crowding and of its square where it is positive, since dense regions have long tails."""

    def __call__(self, units: Array) -> Array:
        """What each of the unit embeddings (n, D) adds to any stranger's evidence, in spreads.

        Each row is worked out alone, so that no other changes how its sums are rounded.
        """
        return np.vecdot(self.powers(units), self.gains)

    def powers(self, units: Array) -> Array:
        crowding = np.vecdot(self.features(units), self.weights)[:, None]
        return np.hstack([crowding, np.maximum(crowding, 0) ** 2])

    def features(self, units: Array) -> Array:
        centred = units - self.mean
        lengths = np.sqrt(np.vecdot(centred, centred))[:, None]
        likeness = np.maximum(np.matvec(self.directions, centred) / (lengths + 1e-9), 0)
        return np.hstack([np.ones_like(lengths), lengths, centred, likeness**2])
