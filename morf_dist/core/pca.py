"""Principal components, for the bases of the model."""

import numpy as np

from morf_dist.core.arrays import Array


def principal_components(samples: Array, most: int) -> tuple[Array, Array]:
    """The mean of `samples` (n, ...), and their first components (k, ...).

    Each component has the length of one standard deviation, so coefficients have unit variance.
    At most a quarter of n are kept, which is too few to reproduce the samples.
    """
    mean = samples.mean(axis=0)
    centred = (samples - mean).reshape(len(samples), -1)
    _, mixtures = np.linalg.eigh(centred @ centred.T)
    count = max(1, min(most, len(samples) // 4))
    components = mixtures[:, ::-1][:, :count].T @ centred / np.sqrt(len(samples))
    return mean.astype(np.float32), components.reshape(count, *mean.shape).astype(np.float32)


def combine(mean: Array, components: Array, coefficients: Array) -> Array:
    """`mean` plus the sum of `components` (k, ...) weighted by `coefficients` (k,)."""
    weights = coefficients.astype(components.dtype)
    return mean + (weights @ components.reshape(len(components), -1)).reshape(mean.shape)
