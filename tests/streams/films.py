"""Videos of faces that move over a background."""

from functools import cache

import av
import cv2
import numpy as np

from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo


@cache
def face(person, light=(0, 0)):
    return synthetic_photo(default_model(), person, light)


@cache
def background(width, height):
    blotches = np.random.default_rng(0).uniform(70, 150, (height // 40, width // 40))
    return cv2.resize(blotches.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


def scene(*placed, behind=None):
    """A grey frame. Each of `placed` is a picture and its left and top; later ones are in front."""
    frame = (background(320, 160) if behind is None else behind).copy()
    for picture, left, top in placed:
        left, top = round(left), round(top)
        ramps = [np.minimum(np.arange(n) + 1, n - np.arange(n)) / 4 for n in picture.shape]
        mask = np.outer(*(np.minimum(ramp, 1) for ramp in ramps))
        region = frame[top : top + picture.shape[0], left : left + picture.shape[1]]
        region[:] = np.round(mask * picture + (1 - mask) * region)
    return frame


def walk(picture, frames, start=20, end=200):
    return [scene((picture, left, 30)) for left in np.linspace(start, end, frames)]


def film(path, frames, rate=10, *, prepare=None, encoder=None, **container_options):
    """Writes grey or RGB `frames` as H.264. `prepare` may change the stream first."""
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(
            "libx264", rate, encoder or {"preset": "veryfast", "crf": "18"}
        )
        for number, pixels in enumerate(frames):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
                if prepare:
                    prepare(stream)
            kind = "gray" if pixels.ndim == 2 else "rgb24"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.copy(), kind)))
        container.mux(stream.encode())
    return str(path)
