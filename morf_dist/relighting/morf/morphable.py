"""The 2D morphable model, which puts a face in correspondence with the reference (section 2.1.3).

It works on `contrast` images, so that a photo's lighting does not pull the warp.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.pca import combine, principal_components
from morf_dist.relighting.morf.warps import (
    HALF,
    contrast,
    inverse,
    optical_flow,
    pixel_grid,
    sample,
    warped,
)

AFFINE_SHAPES, SHAPES, TEXTURES = 6, 40, 40
BOOTSTRAP_ROUNDS = 3
FIT_STEPS = 5
# Residual variance of a pixel. It is high because neighbouring residuals are not independent.
NOISE = 2.0
# Framings differ more between cameras than within any training set, in working pixels.
FRAMING_SPREAD = 4.0


@dataclass(frozen=True)
class MorphableModel:
    reference: Array
    """The reference face, (*HALF)."""
    shapes: Array
    """Warps, (k, *HALF, 2): six affine ones, then the principal components."""
    textures: Array
    """Shape-free departures from the reference, (k, *HALF)."""

    def fit(self, crop: Array) -> Array:
        """The warp that brings `crop` onto the reference face."""
        return self.warp(self.shape_of(contrast(crop)))

    def warp(self, coefficients: Array) -> Array:
        return combine(np.zeros_like(self.shapes[0]), self.shapes, coefficients)

    def shape_of(self, image: Array) -> Array:
        """The shape coefficients that best reconstruct `image`, by Gauss-Newton from the flow.

        The textures enter linearly, so they are projected out and solved for implicitly. The
        curvature hardly changes from step to step, so that of the first serves for all.
        """
        along_x, along_y = self._displacements
        layers = cv2.merge([image, *np.gradient(image)[::-1]])
        coefficients = self._projector @ optical_flow(self.reference, image, rough=True).ravel()
        for step in range(FIT_STEPS):
            where = pixel_grid(HALF) + self.warp(coefficients) / 2
            value, slope_x, slope_y = sample(layers, where).reshape(-1, 3).T
            # Beyond the photo's edge there is nothing to compare.
            inside = cv2.inRange(where, np.full(2, -1.0), np.array(HALF[::-1], float)).ravel() > 0
            slope_x, slope_y = slope_x * inside, slope_y * inside
            if step == 0:
                steps = self._inverse_curvature(along_x * slope_x + along_y * slope_y)
            residual = (value - self.reference.ravel()) * inside
            residual -= self._explainer @ residual @ self._explainer
            gradient = along_x @ (slope_x * residual) + along_y @ (slope_y * residual)
            coefficients = coefficients - steps @ (gradient + NOISE * coefficients)
        return coefficients

    def _inverse_curvature(self, jacobian: Array) -> Array:
        explained = jacobian @ self._explainer.T
        prior = NOISE * np.eye(len(jacobian), dtype=np.float32)
        return np.linalg.inv(jacobian @ jacobian.T - explained @ explained.T + prior)

    def nearest_texture(self, image: Array) -> Array:
        """The model's reconstruction of a shape-free `contrast` image."""
        weights = self._explainer @ (image - self.reference).ravel()
        return self.reference + (weights @ self._explainer).reshape(HALF)

    @cached_property
    def _displacements(self) -> tuple[Array, Array]:
        flat = self.shapes.reshape(len(self.shapes), -1, 2) / 2
        return flat[..., 0].copy(), flat[..., 1].copy()

    @cached_property
    def _projector(self) -> Array:
        flat = self.shapes.reshape(len(self.shapes), -1)
        return np.linalg.solve(flat @ flat.T + 20 * np.eye(len(flat), dtype=np.float32), flat)

    @cached_property
    def _explainer(self) -> Array:
        """E such that E'E maps a residual to the part that the textures explain, with a prior."""
        flat = self.textures.reshape(len(self.textures), -1)
        return flat / np.sqrt((flat * flat).sum(axis=1, keepdims=True) + NOISE)


def bootstrap(crops: Array) -> MorphableModel:
    """Learn the model from unregistered faces (Vetter, Jones and Poggio, CVPR 1997).

    Each round fits the model so far, lets optical flow correct what it cannot express yet, and
    rebuilds it with more components. Mirror images keep the reference symmetric.
    """
    images = [contrast(crop) for crop in crops]
    reference = np.mean(_with_mirrors(np.stack(images)), axis=0)
    warps = np.stack([optical_flow(reference, image) for image in images])
    for done in range(1, BOOTSTRAP_ROUNDS):
        model = _summarise(images, warps, done / BOOTSTRAP_ROUNDS)
        warps = np.stack([_refined_warp(model, image) for image in images])
    return _summarise(images, warps, 1.0)


def _refined_warp(model: MorphableModel, image: Array) -> Array:
    warp = model.warp(model.shape_of(image))
    shape_free = warped(image, warp)
    correction = optical_flow(model.nearest_texture(shape_free), shape_free)
    return correction + warped(warp, correction)


def _summarise(images: list[Array], warps: Array, share: float) -> MorphableModel:
    def mirrored(fields: Array) -> Array:
        return np.concatenate([fields, fields[:, :, ::-1] * np.array([-1, 1], np.float32)])

    # Moving the reference to the mean shape stops it drifting from round to round.
    recentre = inverse(mirrored(warps).mean(axis=0))
    warps = np.stack([recentre + warped(warp, recentre) for warp in warps])
    shape_free = np.stack([warped(i, warp) for i, warp in zip(images, warps, strict=True)])
    reference, textures = principal_components(_with_mirrors(shape_free), round(share * TEXTURES))
    _, shapes = principal_components(mirrored(warps), round(share * SHAPES))
    return MorphableModel(reference, np.concatenate([_affine_warps(), shapes]), textures)


def _with_mirrors(images: Array) -> Array:
    return np.concatenate([images, images[..., ::-1]])


def _affine_warps() -> Array:
    x, y = np.moveaxis(pixel_grid(HALF) / np.array(HALF[::-1], np.float32) * 2 - 1, -1, 0)
    terms = (np.ones_like(x), x, y)
    warps = [term[..., None] * axis for term in terms for axis in np.eye(2, dtype=np.float32)]
    return np.stack(warps) * np.float32(FRAMING_SPREAD)
