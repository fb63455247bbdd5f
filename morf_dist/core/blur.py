"""Gaussian blur for small images, where making the kernel would take as long as applying it."""

from functools import cache

import cv2

from morf_dist.core.arrays import Array


def blurred(image: Array, sigma: float, size: int = 0) -> Array:
    """`cv2.GaussianBlur` of a float32 image. By default the kernel reaches four `sigma`."""
    kernel = _kernel(sigma, size or round(8 * sigma + 1) | 1)
    return cv2.sepFilter2D(image, -1, kernel, kernel)


@cache
def _kernel(sigma: float, size: int) -> Array:
    return cv2.getGaussianKernel(size, sigma, cv2.CV_32F)
