"""Find the faces in a photo and bring them into the working frame.

Images are uint8, (H, W) grey or (H, W, 3) RGB. One without an upright face is tried on its sides
and upside down. Either way, a face's `transform` maps into the image as it was given.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH, Face
from morf_dist.core.geometry import compose, resizing
from morf_dist.core.settings import Align
from morf_dist.faces.cutting import FINEST, cut_face, grey
from morf_dist.faces.detection import Detection, detect_whole
from morf_dist.faces.turning import detect_turned
from morf_dist.inputs.decoding import decode, decode_reduced

SMALLEST_FACE = 30
# A face with this share of the main face's width makes it unclear whom a photo is of.
_RIVAL_SHARE = 0.8
# A face's usual box, from cheek to cheek and from brow to chin, is wider than its crop.
_CROP_PER_BOX = 0.75
# A face's width is known only to about this factor.
_LEEWAY = 1.2
# At this size, a face of a sixth of the shorter side has all the detail that is used.
_REDUCED_SIDE = 640


def find_faces(
    image: Array, align: Align, *, smallest: int | None = None, turn: int | None = None
) -> list[Face]:
    """Every face at least `smallest` pixels wide (by default 30), the most prominent first.

    With a `turn`, as `find_turn` gives it, the image is searched only that way up.
    """
    if align == "none":
        return [_resized(image)]
    _, faces = detect_turned(grey(image), _narrowest(smallest), share=0, turn=turn)
    if smallest:
        faces = [face for face in faces if _LEEWAY * face.width >= _narrowest(smallest)]
    return [_cut(image, face) for face in faces]


def find_turn(frames: Iterable[Array], *, smallest: int | None = None) -> int | None:
    """How many quarter turns anticlockwise set a video upright, judged by some of its `frames`.

    None if they show no face.
    """
    searches = (detect_turned(grey(frame), _narrowest(smallest), share=1) for frame in frames)
    votes: Counter[int] = Counter(turn for turn, faces in searches if faces)
    return max(sorted(votes), key=votes.__getitem__, default=None)


def main_face(image: Array, align: Align) -> Face:
    """The most prominent face."""
    return _resized(image) if align == "none" else _cut(image, _leading(image, share=1)[0])


def main_face_and_count(image: Array, align: Align) -> tuple[Face, int]:
    """The most prominent face, and how many of about its size or larger there are, with itself."""
    if align == "none":
        return _resized(image), 1
    main, *others = _leading(image, _RIVAL_SHARE)
    return _cut(image, main), 1 + sum(_rivals(other, main, image.shape) for other in others)


def main_face_in_file(data: bytes, align: Align) -> tuple[Face, int]:
    """`main_face_and_count` of an image file, which is decoded only as finely as its face needs."""
    if align == "auto" and (reduced := decode_reduced(data, _REDUCED_SIDE)):
        image, shrink = reduced
        with suppress(Rejected):
            face, count = main_face_and_count(image, align)
            if face.resolution >= FINEST:
                zoom = resizing((1, 1), (shrink, shrink))
                return replace(face, transform=compose(zoom, face.transform)), count
    return main_face_and_count(decode(data), align)


def only_face(image: Array, align: Align) -> Face:
    """The face of the one person that the photo is plainly of."""
    return require_alone(*main_face_and_count(image, align))


def require_alone(face: Face, count: int) -> Face:
    if count > 1:
        raise Rejected(
            f"{count} faces of similar size; crop the photo to one person, "
            "or take the most prominent with --main-face"
        )
    return face


def _rivals(other: Detection, main: Detection, shape: tuple[int, ...]) -> bool:
    """A face that the edge cuts is a bystander's, unless it stands out about as much."""
    return other.width >= _RIVAL_SHARE * main.width and (
        other.lies_within(shape) or other.prominence >= _RIVAL_SHARE * main.prominence
    )


def _leading(image: Array, share: float) -> list[Detection]:
    _, faces = detect_turned(grey(image), _narrowest(None), share)
    if not faces:
        raise Rejected("no face found")
    return faces


def _narrowest(smallest: int | None) -> float:
    return _CROP_PER_BOX * (smallest or SMALLEST_FACE)


def _cut(image: Array, face: Detection) -> Face:
    return cut_face(image, face.transform, face.landmarks, face.confidence)


def _resized(image: Array) -> Face:
    seen = detect_whole(grey(image))
    whole = resizing((HEIGHT, WIDTH), image.shape)
    return cut_face(image, whole, seen.landmarks if seen else None)
