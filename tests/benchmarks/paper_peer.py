"""The MoRF paper's fit as written: a general optimiser with analytic gradients, for 200 steps."""

import numpy as np
from scipy.optimize import minimize

from morf_dist.relighting.morf.objective import ILLUMINATION_PRIOR, TEXTURE_PRIOR
from morf_dist.relighting.morf.splines import tensor_basis, tensor_basis_slopes


class GeneralOptimiser:
    """Stands in for an `Objective` on one photo, from the same start."""

    def __init__(self, problem):
        self.problem = problem

    def cost_and_gradient(self, packed, image):
        alpha, beta, [(*light, exposure)] = self.problem.unpack(packed.astype(np.float32))
        fields, textures, light = self.problem.illuminations, self.problem.textures, np.array(light)
        basis = tensor_basis(light).astype(np.float32)
        field, texture = fields[:, 0] + alpha @ fields[:, 1:], textures[0] + beta @ textures[1:]
        shading = np.maximum(basis @ field, 0)
        residual = exposure * texture * shading - image
        by_shading = residual * exposure * texture * (shading > 0)
        cost = (
            residual @ residual + ILLUMINATION_PRIOR * alpha @ alpha + TEXTURE_PRIOR * beta @ beta
        )
        gradient = np.r_[
            basis @ (fields[:, 1:] @ by_shading) + ILLUMINATION_PRIOR * alpha,
            textures[1:] @ (residual * exposure * shading) + TEXTURE_PRIOR * beta,
            tensor_basis_slopes(light) @ (field @ by_shading),
            residual @ (texture * shading),
        ]
        return float(cost), 2 * gradient

    def minimise(self, images):
        start = self.problem.start(images).packed()
        # BFGS is what MATLAB's fminunc runs.
        found = minimize(
            self.cost_and_gradient, start, (images[0],), "BFGS", jac=True, options={"maxiter": 200}
        )
        return self.problem.unpack(found.x), found.fun
