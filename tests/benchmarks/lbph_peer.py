"""OpenCV's LBPH on an exported gallery, on one core.

speed.py runs this in the peer's own environment: PYTHON lbph_peer.py FOLDER
It prints the probes a second, and the share that it gets right.
"""

import csv
import sys
import time
from pathlib import Path

import cv2
import numpy as np


def read(table):
    with table.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    images = [cv2.imread(str(table.parent / row["path"]), cv2.IMREAD_GRAYSCALE) for row in rows]
    return images, [row["subject"] for row in rows]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    (images, names), (probes, truths) = (
        read(Path(sys.argv[1], table)) for table in ("gallery.csv", "probes.csv")
    )
    people, labels = np.unique(names, return_inverse=True)
    recogniser = cv2.face.LBPHFaceRecognizer.create()
    recogniser.train(images, labels.astype(np.int32))
    start = time.perf_counter()
    answers = [people[recogniser.predict(probe)[0]] for probe in probes]
    print(len(probes) / (time.perf_counter() - start), np.mean(np.array(answers) == truths))
