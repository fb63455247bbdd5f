"""Between a face and the compressed picture that a gallery keeps of it."""

import cv2
import numpy as np

from morf_dist.core.face import Face
from morf_dist.core.geometry import compose, resizing, scale_of
from morf_dist.core.person import Photo, Picture
from morf_dist.inputs.decoding import decode

# With this, and an embedding of 512 numbers, a photo takes under 20 KB in all.
MOST_BYTES = 5600
# Pixels for each of the crop's; a little finer than ArcFace's frame.
_RESOLUTION = 0.85
_JPEG_QUALITIES = (95, 90, 85, 80, 72, 60, 45, 30, 15)


def compressed(face: Face) -> Picture:
    """The face's picture as the best JPEG that fits in MOST_BYTES."""
    zoom = min(1, _RESOLUTION / scale_of(face.to_picture))
    height, width = (max(1, round(side * zoom)) for side in face.picture.shape[:2])
    small = cv2.resize(face.picture, (width, height), interpolation=cv2.INTER_AREA)
    pixels = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
    for quality in _JPEG_QUALITIES:
        settings = (cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
        jpeg = cv2.imencode(".jpg", pixels, settings)[1]
        if len(jpeg) <= MOST_BYTES:
            break
    to_small = compose(resizing(face.picture.shape, small.shape), face.to_picture)
    return Picture(jpeg.tobytes(), to_small.astype(np.float32), face.landmarks.astype(np.float32))


def decompressed(photo: Photo) -> Face:
    """The face of a photo that has its picture. Its place in the original is not known."""
    assert photo.picture
    jpeg, to_picture, landmarks = vars(photo.picture).values()
    return Face(photo.crop, photo.resolution * np.eye(2, 3), decode(jpeg), to_picture, landmarks)
