"""Which pixels of a photo show the head, so that relighting leaves the rest alone.

A pixel's place and colour give a first guess. A random walk (Grady, PAMI 2006), which seldom
crosses from one colour to another, then moves the outline to the picture's edges.
"""

import cv2
import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter
from scipy.sparse.linalg import spsolve
from scipy.special import expit

from morf_dist.core.arrays import Array
from morf_dist.core.face import DLIB_POINTS, WIDTH

# Ellipses in crop pixels, as the centre's y, half width and half height: what is surely face, the
# usual head, and the most that a head can cover.
_FACE, _HEAD, _REACH = (48, 26, 46), (32, 62, 90), (40, 118, 122)
# As a head turns, its centre goes this many pixels one way for each that the nose goes the other.
_HEAD_SHIFT = 2.5
_MOST_TURN = 10
# The log odds of being on the head fall by this much over one radius of its ellipse.
_STEEPNESS = 6
# The step in colour between neighbours that counts as an edge. Shading changes the lightness of
# skin more than its hue, so lightness counts less.
_EDGE_IN_LAB = np.array([8, 2.7, 2.7], np.float32)
# How strongly a pixel is drawn to the first guess, where a neighbour of its own colour has 1.
_GUESS_WEIGHT, _SURE_WEIGHT = 0.02, 100


def head_matte(picture: Array, points: Array, landmarks: Array) -> Array:
    """1 on the head and 0 off it, and between where its outline is unclear, (H, W) float32.

    `picture` is small, grey or RGB. `points` (H, W, 2) are its pixels' places in the crop, where
    `landmarks` lie too.
    """
    *eye_corners, nose = landmarks[DLIB_POINTS, 0]
    turn = np.clip(nose - np.mean(eye_corners), -_MOST_TURN, _MOST_TURN)
    face = _radii(points, WIDTH / 2, *_FACE) < 1
    background = _radii(points, WIDTH / 2, *_REACH) > 1
    head = _radii(points, WIDTH / 2 - _HEAD_SHIFT * turn, *_HEAD)
    colours = _colours(picture)
    log_odds = _STEEPNESS * (1 - head) + np.log(
        _density(colours, among=face) / _density(colours, among=head > 1.4)
    )
    guess = np.select([face, background], [1, 0], expit(log_odds)).ravel()
    weights = np.where(face | background, _SURE_WEIGHT, _GUESS_WEIGHT).ravel()
    system = sparse.csgraph.laplacian(_affinities(colours)) + sparse.diags_array(weights)
    chances = spsolve(system.tocsc(), weights * guess).reshape(face.shape)
    return np.interp(chances, (0.2, 0.65), (0, 1)).astype(np.float32)


def _radii(points: Array, x: float, y: float, half_width: float, half_height: float) -> Array:
    """Each point's distance from an ellipse's centre, where its outline is at 1."""
    return np.linalg.norm((points - (x, y)) / (half_width, half_height), axis=-1)


def _colours(picture: Array) -> Array:
    """Lab colours in which an edge is a step of 1, (H, W, 3)."""
    rgb = picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(cv2.GaussianBlur(rgb, (0, 0), 0.6), cv2.COLOR_RGB2Lab) / _EDGE_IN_LAB


def _density(colours: Array, among: Array) -> Array:
    """How common each pixel's colour is `among` some pixels, (H, W); never quite 0."""
    bins = (colours - colours.min(axis=(0, 1))).astype(int)
    histogram = np.zeros(bins.max(axis=(0, 1)) + 1)
    np.add.at(histogram, tuple(bins[among].T), 1 / among.sum())
    return gaussian_filter(histogram, (2, 1, 1))[*np.moveaxis(bins, -1, 0)] + 1e-4


def _affinities(colours: Array) -> sparse.sparray:
    """How alike each pixel is to its four neighbours, from 0 to 1, (pixels, pixels)."""
    flat = colours.reshape(-1, 3)
    pixels = np.arange(len(flat)).reshape(colours.shape[:2])
    first = np.r_[pixels[:, 1:].ravel(), pixels[1:].ravel()]
    second = np.r_[pixels[:, :-1].ravel(), pixels[:-1].ravel()]
    alike = np.exp(-((flat[first] - flat[second]) ** 2).sum(axis=1) / 2) + 1e-3
    links = sparse.coo_array((alike, (first, second)), (len(flat), len(flat)))
    return links + links.T
