"""Relit pictures for people to look at, in the photo's own colour and size."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH, Face
from morf_dist.core.geometry import apply, compose, resample, resizing
from morf_dist.core.settings import Align
from morf_dist.core.storage import Location, absolute, explained, is_s3, make_folder, write_bytes
from morf_dist.faces.alignment import main_face
from morf_dist.inputs.decoding import decode, encode
from morf_dist.inputs.files import suffix
from morf_dist.inputs.sources import Entry
from morf_dist.relighting.morf.reflectance import FLOOR
from morf_dist.relighting.morf.warps import pixel_grid, resized
from morf_dist.relighting.relighter import Relighter

FORMATS = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG", "webp": "WEBP", "tif": "TIFF"}

# The canvas is the crop with a margin on each side, in crop pixels, that holds the whole head.
_MARGIN = 88
_CANVAS = (HEIGHT + 2 * _MARGIN, WIDTH + 2 * _MARGIN)
_CANVAS_TO_CROP = np.array([[1, 0, -_MARGIN], [0, 1, -_MARGIN]], float)
_SHEET_WIDTH = 4096


class Portrait:
    """One person's photos, fitted together; the photo that the fit names can be relit."""

    def __init__(self, photos: Sequence[Entry], relighter: Relighter, align: Align) -> None:
        faces = []
        for photo in photos:
            try:
                faces.append(main_face(decode(photo.read()), align))
            except Rejected as error:
                raise Rejected(f"{photo.path}: {error}") from error
        fit = relighter.fit(np.stack([face.crop for face in faces]))
        self.relighter = relighter
        self.photo = decode(photos[fit.photo].read())
        self._face, self._state = faces[fit.photo], fit.state
        # A photo that comes aligned shows nothing but the face.
        self._matte = np.float32(1) if align == "none" else _matte(self.photo, self._face)

    def relit(self, light: Array | tuple[float, float]) -> Array:
        """The photo with its head under `light` (azimuth, elevation), in its shape and type."""
        crop = self._face.crop
        [rendered] = self.relighter.render(crop, self._state, np.array([light], np.float32))
        ratio = (rendered + np.float32(FLOOR)) / (crop + np.float32(FLOOR))
        gain = cv2.warpAffine(
            1 + self._matte * (_extended(ratio) - 1),
            compose(self._face.transform, _CANVAS_TO_CROP),
            self.photo.shape[1::-1],
            borderValue=1,
        )
        channels = [
            cv2.add((channel + np.float32(FLOOR)) * gain, -float(FLOOR), dtype=cv2.CV_8U)
            for channel in cv2.split(self.photo)
        ]
        return cv2.merge(channels)

    def explanation(self) -> dict[str, Array]:
        """Named pictures of what the relighter recovered, if it can show any."""
        explain = getattr(self.relighter, "explain", None)
        return explain(self._face.crop, self._state) if explain else {}


def sheet(pictures: Iterable[Array], columns: int) -> Array:
    """Pictures of one shape in rows of `columns`, shrunk if the sheet would be unwieldy."""
    tiles = []
    for picture in pictures:
        zoom = min(1, _SHEET_WIDTH / (columns * picture.shape[1])) if columns > 1 else 1
        tiles.append(cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[i : i + columns]) for i in range(0, len(tiles), columns)])


def light_name(light: Array | tuple[float, float]) -> str:
    """As the Yale sets write it: A+035E-20."""
    return f"A{round(light[0]):+04d}E{round(light[1]):+03d}"


def save_picture(location: Location, pixels: Array) -> None:
    """A new file is readable by its owner alone.

    Pictures can be made again, so on a disk they skip the cost of a durable write.
    """
    data = encode(pixels, FORMATS[suffix(str(location))])
    if is_s3(location):
        write_bytes(location, data)
        return
    with explained("write", location):
        path = Path(absolute(location))
        make_folder(path.parent)
        path.touch(0o600)
        path.write_bytes(data)


def _matte(photo: Array, face: Face) -> Array:
    """How surely each pixel of the canvas shows the head. Half the resolution is enough."""
    from morf_dist.relighting.head import head_matte  # SciPy is slow to load.

    shape = (_CANVAS[0] // 2, _CANVAS[1] // 2)
    to_crop = compose(_CANVAS_TO_CROP, resizing(shape, _CANVAS))
    # The canvas may be larger than a large photo, so that is shrunk first.
    zoom = min(1, 1 / face.resolution)
    size = [max(1, round(side * zoom)) for side in photo.shape[1::-1]]
    small = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    to_small = compose(resizing(photo.shape, small.shape), compose(face.transform, to_crop))
    picture = resample(small, to_small, shape)
    return resized(head_matte(picture, apply(to_crop, pixel_grid(shape)), face.landmarks), _CANVAS)


def _extended(ratio: Array) -> Array:
    """The crop's `ratio` on the canvas: its edges are carried on, ever smoother with distance."""
    edges = np.pad(ratio, _MARGIN, "edge")
    outside = np.pad(np.zeros(ratio.shape, np.uint8), _MARGIN, constant_values=1)
    distance = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    field = edges.copy()
    for sigma in (2, 4, 8, 16):
        field += np.clip(distance / sigma - 1, 0, 1) * (
            cv2.GaussianBlur(edges, (0, 0), sigma) - field
        )
    return field
