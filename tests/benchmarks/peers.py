"""The pipelines that the accuracy benchmark compares with. Each embeds a photo, or gives None."""

from functools import cache

import cv2
import numpy as np

from morf_dist.core.face import ARCFACE_FRAME, HEIGHT, WIDTH
from morf_dist.core.geometry import resizing
from morf_dist.core.onnx_runtime import session
from morf_dist.faces.cutting import cut_face
from morf_dist.networks.dlib_resnet import resnet_embeddings, resnet_weights


class EdgeFacePeer:
    """YuNet, and EdgeFace-XS in floats on the most prominent face, as their users run them."""

    confidence = 0.6
    # YuNet gets a portrait at this size, and anything from a camera's frame up as it is.
    side, frame_side = 160, 480

    def __init__(self, networks):
        detector = str(networks / "yunet_n_dynamic.onnx")
        self._detector = cv2.FaceDetectorYN.create(detector, "", (self.side,) * 2, self.confidence)
        self._network = session((networks / "edgeface_xs.onnx").read_bytes())

    def enrol(self, photos):
        return list(map(self.embed, photos))

    def embed(self, photo):
        landmarks = self.landmarks(photo)
        return None if landmarks is None else self.describe(photo, landmarks)

    def landmarks(self, photo):
        zoom = 1 if min(photo.shape) >= self.frame_side else self.side / max(photo.shape)
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        shown = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=method)
        self._detector.setInputSize(shown.shape[::-1])
        faces = self._detector.detect(cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR))[1]
        if faces is None:
            return None
        offsets = (faces[:, :2] + faces[:, 2:4] / 2) / shown.shape[::-1] - 0.5
        prominence = faces[:, 2] * faces[:, -1] / (1 + 10 * (offsets**2).sum(axis=1))
        return (faces[prominence.argmax(), 4:14].reshape(5, 2) + 0.5) / zoom - 0.5

    def describe(self, photo, landmarks, border=cv2.BORDER_CONSTANT):
        to_photo = ARCFACE_FRAME.placement(np.vstack([landmarks, landmarks]))
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        cut = cv2.warpAffine(photo, to_photo, (112, 112), None, flags, border)
        batch = np.broadcast_to(cut / np.float32(127.5) - 1, (1, 3, 112, 112))
        [vector] = self._network.run(None, {self._network.get_inputs()[0].name: batch.copy()})[0]
        return vector / np.linalg.norm(vector)


class HelpedPeer(EdgeFacePeer):
    """With exposure stretched, crops padded, and the gallery's median landmarks for a miss."""

    confidence = 0.5

    def enrol(self, photos):
        found = [(self.landmarks(photo), photo.shape[::-1]) for photo in photos]
        self.usual = np.median([points / size for points, size in found if points is not None], 0)
        return super().enrol(photos)

    def embed(self, photo):
        landmarks = self.landmarks(photo)
        if landmarks is None and min(photo.shape) >= self.frame_side:
            return None
        usual = self.usual * photo.shape[::-1]
        return self.describe(photo, usual if landmarks is None else landmarks)

    def landmarks(self, photo):
        margin = 0 if max(photo.shape) >= 240 else max(photo.shape) // 4
        found = super().landmarks(np.pad(_stretched(photo, photo), margin, "edge"))
        return None if found is None else found - margin

    def describe(self, photo, landmarks):
        left, top, width, height = cv2.boundingRect(landmarks.clip(0).astype(np.float32))
        face = photo[top : top + height, left : left + width]
        lifted = _stretched(photo, face if face.size else photo)
        return super().describe(lifted, landmarks, cv2.BORDER_REPLICATE)


class AlignedPeer(HelpedPeer):
    """With the gallery's median landmarks on every probe, which suits a set that is aligned."""

    def embed(self, photo):
        return self.describe(photo, self.usual * photo.shape[::-1])


def _stretched(photo, sample):
    """`photo` at the exposure that gives `sample` white highlights, and no dark median."""
    median, white = np.percentile(sample, (50, 99.5)) + 1
    white = max(white, min(2 * median, 256))
    gamma = np.clip(np.log(0.43) / np.log(min(median / white, 0.99)), 0.35, 1)
    levels = 255 * np.minimum(np.arange(1, 257) / white, 1) ** gamma
    return cv2.LUT(photo, levels.round().astype(np.uint8))


class DlibPeer:
    """dlib's HOG detector, five landmarks, chip and network."""

    def __init__(self, aligned):
        """Its detector misses harshly lit faces, so with `aligned` it gets the set's own frame."""
        self._aligned = aligned

    def enrol(self, photos):
        return list(map(self.embed, photos))

    def embed(self, photo):
        whole = resizing((HEIGHT, WIDTH), photo.shape)
        chip = cut_face(photo, whole).chip if self._aligned else _dlib_chip(photo)
        return None if chip is None else resnet_embeddings(chip[None])[0]


def _dlib_chip(photo):
    import dlib

    detector, predictor = _dlib_models()
    boxes, middle = detector(photo) or detector(photo, 1), np.array(photo.shape[::-1]) / 2
    if not boxes:
        return None
    box = min(boxes, key=lambda box: np.hypot(*(middle - (box.center().x, box.center().y))))
    return dlib.get_face_chip(np.dstack([photo] * 3), predictor(photo, box))


@cache
def _dlib_models():
    import dlib

    weights = resnet_weights().with_name("shape_predictor_5_face_landmarks.dat")
    return dlib.get_frontal_face_detector(), dlib.shape_predictor(str(weights))


def nearest_neighbour(peer, photos, names, probes, truths):
    """Whether each probe's nearest photo is right, its score, and its best score as a stranger."""
    known = peer.enrol(photos)
    blank = np.full_like(next(each for each in known if each is not None), np.nan)

    def or_blank(vector):
        return blank if vector is None else vector

    known = np.array(list(map(or_blank, known)))
    scores = np.array([-np.linalg.norm(known - or_blank(peer.embed(p)), axis=1) for p in probes])
    scores = np.nan_to_num(scores, nan=-1e9)
    mated = np.array(truths)[:, None] == np.array(names)
    own, others = np.where(mated, scores, -1e9).max(1), np.where(mated, -1e9, scores).max(1)
    return own > others, own, others
