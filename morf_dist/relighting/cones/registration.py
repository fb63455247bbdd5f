"""Bringing a person's photos into register: a cone takes any movement for shape."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH

_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)


def registered(crops: Array) -> Array:
    """`crops` (n, HEIGHT, WIDTH), each moved by an affine map onto their average, as float32."""
    photos = crops.astype(np.float32)
    details = [_detail(photo) for photo in photos]
    average = np.mean(details, axis=0)
    return np.stack([_moved(*pair, average) for pair in zip(photos, details, strict=True)])


def _detail(photo: Array) -> Array:
    """The fine pattern of the skin and features, which the light changes least."""
    log = np.log(photo + 8)
    band = cv2.GaussianBlur(log, (0, 0), 0.8) - cv2.GaussianBlur(log, (0, 0), 2.5)
    return band / np.sqrt(cv2.GaussianBlur(band * band, (0, 0), 4) + np.float32(1e-3))


def _moved(photo: Array, detail: Array, target: Array) -> Array:
    start = np.eye(2, 3, dtype=np.float32)
    try:
        _, move = cv2.findTransformECC(target, detail, start, cv2.MOTION_AFFINE, _STOP, None, 1)  # type: ignore[call-overload]
    except cv2.error:  # Nothing in the photo resembles the others.
        return photo
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(photo, move, (WIDTH, HEIGHT), None, flags, cv2.BORDER_REPLICATE)
