"""Measures the face finder for docs/alignment.md.

python -m tests.benchmarks.alignment FACES PICTURES [PART...] [--every N]
"""

import argparse
import re
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from morf_dist.core.errors import Rejected
from morf_dist.core.geometry import apply, compose, resizing
from morf_dist.core.lights import obliquity
from morf_dist.faces.alignment import find_faces, main_face, only_face
from morf_dist.matching.block_features import ShiftedBlocks, blocks_of, quantised_detail
from morf_dist.networks.inference import resnet_embeddings, resnet_weights

GRID = np.array([(x, y) for x in np.linspace(8, 75, 4) for y in np.linspace(8, 87, 4)])


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def attempt(find, image):
    try:
        return find(image, "auto")
    except Rejected:
        return None


@cache
def pictures():
    paths = sorted(OPTIONS.pictures.glob("*.[pj][np]g"))
    return [read(path) for path in paths]


# Each of these returns a changed Yale B crop, and the map from its pixels to the original's.
def untouched(image, rng):
    return image, np.eye(2, 3)


def cut(image, margins, shape):
    left, top, right, bottom = np.round(margins * np.tile(image.shape[::-1], 2)).astype(int)
    part = image[top : image.shape[0] - bottom, left : image.shape[1] - right]
    back = resizing(shape, part.shape) + np.array([[0, 0, left], [0, 0, top]])
    return cv2.resize(part, shape[::-1], interpolation=cv2.INTER_AREA), back


def cut_48(image, rng):
    return cut(image, rng.uniform(0, 0.05, 4), (48, 42))


def tight_32(image, rng):
    return cut(image, np.array([0.04, 0.13, 0.04, 0.1]), (32, 32))


def in_frame(image, rng):
    frame = cv2.resize(pictures()[rng.integers(len(pictures()))], (640, 480))
    width = int(rng.uniform(48, 240))
    face, back = cut(image, np.zeros(4), (width * 8 // 7, width))
    top, left = rng.integers(np.subtract(frame.shape, face.shape))
    ramps = [np.minimum(np.arange(n) + 1, n - np.arange(n)) / (0.06 * width) for n in face.shape]
    mask = np.outer(*(np.minimum(ramp, 1) for ramp in ramps))
    region = frame[top : top + face.shape[0], left : left + width]
    region[:] = np.round(mask * face + (1 - mask) * region)
    return frame, compose(back, np.array([[1, 0, -left], [0, 1, -top]]))


def yale_b(change, change_gallery):
    """Drift is how far a probe's frame is from that of the frontal photo, in crop pixels."""
    rng = np.random.default_rng(0)
    frames, gallery, probes = [], [], []
    for person, folder in enumerate(sorted(OPTIONS.faces.glob("yale_b/yaleB*/"))):
        frontal = next(folder.glob("*A+000E+00.pgm"))
        image, back = change_gallery(read(frontal), rng)
        face = only_face(image, "auto")
        frames.append(apply(compose(back, face.transform), GRID))
        gallery.append(face.crop)
        probes += [(person, path) for path in sorted(folder.glob("*A*E*.pgm")) if path != frontal]
    blocks, rows = blocks_of(np.array(gallery)), []
    for person, path in probes[:: OPTIONS.every]:
        light = np.array(re.search(r"A([+-]\d+)E([+-]\d+)", path.name).groups(), float)
        subset = np.searchsorted([12, 25.5, 52, 78], obliquity(light)) + 1
        image, back = change(read(path), rng)
        drift, right = np.nan, False
        if face := attempt(main_face, image):
            frame = apply(compose(back, face.transform), GRID)
            drift = np.linalg.norm(frame - frames[person], axis=1).mean() / 2
            right = ShiftedBlocks(quantised_detail(face.crop)).correlate(blocks).argmax() == person
        rows.append((subset, drift, right))
    subsets, drifts, rights = np.array(rows).T
    for name, chosen in [*((n, subsets == n) for n in range(1, 6)), ("all", subsets > 0)]:
        found = drifts[chosen & (drifts < 15)]
        print(
            f"  {name}: found {len(found)} of {chosen.sum()}, drift {found.mean():.2f} "
            f"(99%: {np.percentile(found, 99):.2f}), "
            f"rank-1 without relighting {100 * rights[chosen].mean():.2f}"
        )


def photo_sets():
    """Each set's people, as lists of paths with the gallery photo first."""
    faces = OPTIONS.faces
    lfw = [sorted(folder.iterdir()) for folder in sorted(faces.glob("lfw/*/"))]
    yield "LFW", [paths for paths in lfw if len(paths) > 1][:: OPTIONS.every]
    yield "ORL", [sorted(folder.glob("*.pgm")) for folder in sorted(faces.glob("orl/*/"))]
    people = [sorted(faces.glob(f"yale_a/subject{n:02}.*")) for n in range(1, 16)]
    yield (
        "Yale A",
        [
            sorted(
                (p for p in paths if "noglasses" not in p.name),
                key=lambda p: "normal" not in p.name,
            )
            for paths in people
        ],
    )


@cache
def dlib_chip_cutter():
    import dlib

    detector = dlib.get_frontal_face_detector()
    weights = resnet_weights().with_name("shape_predictor_5_face_landmarks.dat")
    predictor = dlib.shape_predictor(str(weights))

    def chip(image):
        middle = np.array(image.shape[::-1]) / 2
        boxes = detector(image) or detector(image, 1)
        if not boxes:
            return None
        box = min(boxes, key=lambda box: np.hypot(*(middle - (box.center().x, box.center().y))))
        return dlib.get_face_chip(np.dstack([image] * 3), predictor(image, box))

    return chip


def our_chip(image):
    face = attempt(main_face, image)
    return face and face.chip


def photos():
    for name, people in photo_sets():
        labels = np.array([person for person, paths in enumerate(people) for _ in paths])
        enrolled = np.diff(labels, prepend=-1) > 0
        images = [read(path) for paths in people for path in paths]
        refused = sum(attempt(only_face, image) is None for image in images)
        print(f"  {name}: {refused} of {len(images)} refused for enrolment")
        for finder, chip_of in (("ours", our_chip), ("dlib", dlib_chip_cutter())):
            chips = [chip_of(image) for image in images]
            found = np.array([chip is not None for chip in chips])
            vectors = resnet_embeddings(np.array([chip for chip in chips if chip is not None]))
            known, who = enrolled[found], labels[found]
            distances = np.linalg.norm(vectors[~known, None] - vectors[known], axis=2)
            right = (who[known][distances.argmin(axis=1)] == who[~known]).sum()
            print(
                f"    {finder}: found {found.sum()}, rank-1 {100 * right / (~enrolled).sum():.2f}"
            )


def no_faces():
    rng = np.random.default_rng(0)
    for height, width in ((32, 32), (64, 64), (192, 168), (480, 640)):
        count, false = 1000 // OPTIONS.every, 0
        for _ in range(count):
            picture = pictures()[rng.integers(len(pictures()))]
            margins = rng.uniform(0, 0.4, 4) * rng.random()
            image = cut(picture[:, :: rng.choice((-1, 1))], margins, (height, width))[0]
            false += attempt(main_face, image) is not None
        print(f"  {width} x {height}: a face in {false} of {count}")


def speed():
    lfw = [read(path) for path in sorted(OPTIONS.faces.glob("lfw/*/*"))[:200]]
    frame = cv2.cvtColor(cv2.resize(pictures()[0], (1920, 1080)), cv2.COLOR_GRAY2RGB)
    frame[400:650, 300:550] = lfw[0][..., None]
    huge = cv2.resize(np.dstack([lfw[0]] * 3), (8000, 8000))[1000:7000]
    for name, find, images in (
        ("LFW, main_face", lambda image: attempt(main_face, image), lfw),
        ("LFW, only_face", lambda image: attempt(only_face, image), lfw),
        (
            "1080p, smallest=100",
            lambda image: find_faces(image, "auto", smallest=100),
            [frame] * 20,
        ),
        ("48 MP, only_face", lambda image: only_face(image, "auto"), [huge] * 3),
    ):
        find(images[0])
        start = time.process_time()
        for image in images:
            find(image)
        print(f"  {name}: {1000 * (time.process_time() - start) / len(images):.1f} ms of CPU")


PARTS = {
    "yale-b": lambda: yale_b(untouched, untouched),
    "cut-48": lambda: yale_b(cut_48, cut_48),
    "tight-32": lambda: yale_b(tight_32, tight_32),
    "frames": lambda: yale_b(in_frame, untouched),
    "photos": photos,
    "no-faces": no_faces,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="the folder of face sets")
    parser.add_argument("pictures", type=Path, help="a folder of pictures without faces")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--every", type=int, default=1, help="use only every Nth probe")
    OPTIONS = parser.parse_args()
    cv2.setNumThreads(1)
    for part in OPTIONS.parts:
        print(part)
        PARTS[part]()
