"""Equation 9 of the MoRF paper, and its solver."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.lights import light_grid
from morf_dist.relighting.morf.reflectance import ReflectanceModel
from morf_dist.relighting.morf.splines import evaluate, tensor_basis, tensor_basis_slopes
from morf_dist.relighting.morf.warps import HALF, resized

# Weights of the squared coefficients, against squared errors in images with a mean of 1.
# The first is the paper's lambda. The second keeps the texture from imitating a light.
ILLUMINATION_PRIOR, TEXTURE_PRIOR = 3.0, 0.3
MOST_STEPS = 30
TOLERANCE = 1e-4
_STARTS = np.vstack([np.zeros((1, 2)), light_grid(48, "wide")])


class Parameters(NamedTuple):
    alpha: Array
    """Illumination coefficients."""
    beta: Array
    """Texture coefficients."""
    shots: Array
    """Azimuth, elevation and exposure of each photo, (K, 3)."""

    def packed(self) -> Array:
        return np.concatenate([self.alpha, self.beta, self.shots.ravel()])


@dataclass(frozen=True)
class Objective:
    """The model at half size, with each mean as the first row of its basis."""

    illuminations: Array
    """(10, 1 + n, pixels)."""
    textures: Array
    """(1 + m, pixels)."""

    @classmethod
    def of(cls, model: ReflectanceModel) -> "Objective":
        fields = evaluate(np.concatenate([[model.mean_illumination], model.illuminations]), HALF)
        textures = [resized(texture, HALF) for texture in (model.mean_texture, *model.textures)]
        return cls(
            fields.reshape(len(fields), 10, -1).transpose(1, 0, 2).copy(),
            np.stack(textures).reshape(len(textures), -1),
        )

    def unpack(self, packed: Array) -> Parameters:
        n, m = self.illuminations.shape[1] - 1, len(self.textures) - 1
        return Parameters(packed[:n], packed[n : n + m], packed[n + m :].reshape(-1, 3))

    def start(self, images: Array) -> Parameters:
        """The mean face, under whichever of a few lights explains each image best."""
        shading = np.maximum(tensor_basis(_STARTS).astype(np.float32) @ self.illuminations[:, 0], 0)
        faces = shading * self.textures[0]
        energy = (faces * faces).sum(axis=1) + 1e-6
        overlap = images @ faces.T
        best = np.argmax(overlap**2 / energy, axis=1)
        exposures = overlap[np.arange(len(images)), best] / energy[best]
        return Parameters(
            np.zeros(self.illuminations.shape[1] - 1),
            np.zeros(len(self.textures) - 1),
            np.column_stack([_STARTS[best], exposures]),
        )

    def linearise(self, packed: Array, images: Array) -> tuple[float, Array, Array]:
        """The cost at `packed` for `images` (K, pixels), half its gradient and half its Hessian.

        The Hessian is Gauss-Newton's. A photo touches only the shared coefficients and its own
        three numbers, so each adds one small block.
        """
        alpha, beta, shots = self.unpack(packed.astype(np.float32))
        shared = len(alpha) + len(beta)
        prior = np.repeat(
            [ILLUMINATION_PRIOR, TEXTURE_PRIOR, 0], [len(alpha), len(beta), shots.size]
        )
        cost, gradient, hessian = float(prior @ packed**2), prior * packed, np.diag(prior)
        texture = self.textures[0] + beta @ self.textures[1:]
        field = self.illuminations[:, 0] + alpha @ self.illuminations[:, 1:]
        for k, (image, shot) in enumerate(zip(images, shots, strict=True)):
            light, exposure = shot[:2], shot[2]
            basis = tensor_basis(light).astype(np.float32)
            shading = np.maximum(basis @ field, 0)
            lit_texture = exposure * texture * (shading > 0)
            rows = np.vstack(
                [
                    (basis @ self.illuminations.reshape(10, -1)).reshape(-1, len(image))[1:]
                    * lit_texture,
                    self.textures[1:] * (exposure * shading),
                    tensor_basis_slopes(light).astype(np.float32) @ field * lit_texture,
                    texture * shading,
                    lit_texture * shading - image,
                ]
            )
            products = rows @ rows.T
            touched = np.r_[:shared, shared + 3 * k : shared + 3 * k + 3]
            hessian[np.ix_(touched, touched)] += products[:-1, :-1]
            gradient[touched] += products[:-1, -1]
            cost += float(products[-1, -1])
        return cost, gradient, hessian

    def minimise(self, images: Array) -> tuple[Parameters, float]:
        """The best parameters and their cost, by Levenberg-Marquardt."""
        packed = self.start(images).packed()
        cost, gradient, hessian = self.linearise(packed, images)
        damping = 1e-4
        for _ in range(MOST_STEPS):
            step = np.linalg.solve(hessian + np.diag(damping * np.diag(hessian) + 1e-9), gradient)
            if gradient @ step <= TOLERANCE * cost:
                break
            trial = self.linearise(packed - step, images)
            if trial[0] < cost:
                packed, (cost, gradient, hessian), damping = packed - step, trial, damping / 10
            else:
                damping = max(damping * 10, 0.01)
        return self.unpack(packed), cost
