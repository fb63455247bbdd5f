"""The peer at its fastest: YuNet, EdgeFace in floats, a process per core, and FAISS.

python -m tests.benchmarks.edgeface_peer JOB, where speed.py has pickled a `Job`. It prints a
line of JSON for each index, with the photos a second, less start-up, and the errors.
"""

import json
import math
import multiprocessing
import os
import pickle
import sys
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import faiss
import numpy as np

from tests.benchmarks.peers import EdgeFacePeer, HelpedPeer

# FAISS gains from batches up to about this size.
BATCH = 256
# At 96 pixels YuNet costs LFW half a point of rank-1, and at this size 0.2.
SIDE = 128


class Job(NamedTuple):
    networks: Path
    helped: bool
    enrolled: list[str]
    """The photos of the probes' people."""
    others: Path | None
    """Everybody else's unit embeddings. With None, nothing is searched."""
    probes: list[str]
    truths: list[int]


def read(path):
    return cv2.imread(path, cv2.IMREAD_GRAYSCALE)


def filled(vectors):
    return np.array([np.zeros(512) if each is None else each for each in vectors], np.float32)


def embed(paths):
    return filled(PEER.embed(read(path)) for path in paths)


def identify(paths):
    vectors = embed(paths)
    return INDEX.search(vectors, 5)[1][:, 0] if INDEX else np.zeros(len(paths))


def timed(paths):
    """The photos a second, and each one's best candidate."""
    # As many batches for each core, so that none idles at the end.
    count = os.cpu_count() * math.ceil(len(paths) / BATCH / os.cpu_count())
    batches = [list(batch) for batch in np.array_split(paths, count)]
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.map(identify, [paths[:8]] * 2 * os.cpu_count(), chunksize=1)
        start = time.perf_counter()
        best = np.concatenate(pool.map(identify, batches, chunksize=1))
        return len(paths) / (time.perf_counter() - start), best


def indexes(vectors):
    """Flat, and then each kind at its settings from the cheapest to the most thorough."""
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    yield flat, ["flat"]
    if len(vectors) < 10_000:
        return
    lists = 2 ** round(math.log2(2 * len(vectors) ** 0.5))
    sample = vectors[:: max(len(vectors) // (40 * lists), 1)]
    index = faiss.index_factory(
        vectors.shape[1], f"PCA192,IVF{lists},PQ96x4fs", faiss.METRIC_INNER_PRODUCT
    )
    faiss.extract_index_ivf(index).cp.niter = 6
    index.train(sample)
    index.add(vectors)
    refined = faiss.IndexRefine(index, flat)
    refined.k_factor = 4
    yield refined, [f"nprobe={2**power}" for power in range(3, lists.bit_length())]


def cheapest(index, settings, probes, right, truths):
    """The first setting that keeps 99% of flat's `right` answers."""
    for setting in settings:
        faiss.ParameterSpace().set_index_parameters(index.base_index, setting)
        if (index.search(probes[right], 5)[1][:, 0] == truths[right]).mean() >= 0.99:
            break
    return setting


if __name__ == "__main__":
    job = Job(*pickle.loads(Path(sys.argv[1]).read_bytes()))
    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    # By default, batches of this size would not go through BLAS.
    faiss.cvar.distance_compute_blas_threshold = 1
    EdgeFacePeer.side, INDEX = SIDE, None
    PEER = (HelpedPeer if job.helped else EdgeFacePeer)(job.networks)
    if not job.others:
        print(json.dumps({"index": "none", "rate": timed(job.probes)[0]}))
        sys.exit()
    known = np.vstack([filled(PEER.enrol(list(map(read, job.enrolled)))), np.load(job.others)])
    truths, right = np.array(job.truths), None
    for INDEX, settings in indexes(known):
        [name, *_] = settings
        if name != "flat":
            name = cheapest(INDEX, settings, embed(job.probes), right, truths)
        rate, best = timed(job.probes)
        right = best == truths
        print(json.dumps({"index": name, "rate": rate, "errors": int((~right).sum())}), flush=True)
