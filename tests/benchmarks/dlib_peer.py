"""The dlib pipeline at its fastest: a BLAS build, a process per core, and FAISS for the search.

speed.py runs this in the peer's own environment: PYTHON dlib_peer.py WEIGHTS PEOPLE < PATHS
It prints the photos a second, without start-up. With PEOPLE 0 nothing is searched.
"""

import math
import multiprocessing
import os
import sys
import time
from functools import cache

import dlib
import faiss
import numpy as np

# FAISS gains from batches up to about this size.
BATCH = 256


@cache
def tools():
    weights, people = sys.argv[1], int(sys.argv[2])
    # A flat index takes the same time whatever it holds.
    index = faiss.IndexFlatL2(128)
    # By default, batches of this size would not go through BLAS.
    faiss.cvar.distance_compute_blas_threshold = 1
    index.add(np.random.default_rng(0).standard_normal((people, 128), np.float32))
    return (
        dlib.get_frontal_face_detector(),
        dlib.shape_predictor(f"{weights}/shape_predictor_5_face_landmarks.dat"),
        dlib.face_recognition_model_v1(f"{weights}/dlib_face_recognition_resnet_model_v1.dat"),
        index,
    )


def identify(paths):
    from PIL import Image

    detector, predictor, network, index = tools()
    chips = []
    for path in paths:
        photo = Image.open(path)
        grey, colour = np.asarray(photo.convert("L")), np.asarray(photo.convert("RGB"))
        # A tight crop is its own face box.
        whole = dlib.rectangle(0, 0, *photo.size)
        box = max(detector(grey), key=dlib.rectangle.area, default=whole)
        chips.append(dlib.get_face_chip(colour, predictor(grey, box)))
    vectors = np.array([network.compute_face_descriptor(chip) for chip in chips], np.float32)
    if index.ntotal:
        index.search(vectors, 5)


if __name__ == "__main__":
    assert dlib.DLIB_USE_BLAS, "this dlib is not built with BLAS"
    paths = sys.stdin.read().splitlines()
    # As many for each core, so that none idles at the end.
    count = os.cpu_count() * math.ceil(len(paths) / BATCH / os.cpu_count())
    batches = [paths[start::count] for start in range(count)]
    with multiprocessing.Pool(initializer=tools) as pool:
        pool.map(identify, [paths[:32]] * 2 * os.cpu_count(), chunksize=1)
        start = time.perf_counter()
        pool.map(identify, batches, chunksize=1)
        print(len(paths) / (time.perf_counter() - start))
