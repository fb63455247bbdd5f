"""Trains both networks, as docs/alignment.md describes."""

import logging
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
import typer

from morf_dist.core.arrays import Array
from morf_dist.training.finder.labels import Labeller
from morf_dist.training.finder.proposer import train_proposer
from morf_dist.training.finder.refiner import train_refiner
from morf_dist.training.finder.scenes import Studio
from morf_dist.training.finder.weights import export, quantise

_PROPOSER, _REFINER = "face_proposer.onnx", "face_refiner.onnx"


def main(
    posed: Path,
    unposed: Path,
    pictures: Path,
    yunet: Path,
    out: Path,
    start: Path | None = None,
    proposer_steps: int = 10_000,
    refiner_steps: int = 45_000,
) -> None:
    """POSED and UNPOSED are flat folders of square photos with a face in the middle.

    PICTURES have no faces. YUNET is the ONNX file that labels. With --start, a folder of both
    networks, training goes on from those; otherwise it begins from random weights.
    """
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng, labeller = np.random.default_rng(0), Labeller(yunet)
    posed_faces, unposed_faces = (
        [face for photo in _read(folder, cv2.IMREAD_COLOR) if (face := labeller.label(photo, rng))]
        for folder in (posed, unposed)
    )
    rng = np.random.default_rng(0)
    studio = Studio(posed_faces, unposed_faces, list(_read(pictures, cv2.IMREAD_GRAYSCALE)), rng)
    proposer = train_proposer(studio, rng, proposer_steps, start and start / _PROPOSER)
    export(proposer, out / _PROPOSER, [2, 3])
    refiner = train_refiner(studio, rng, refiner_steps, start and start / _REFINER)
    export(refiner, out / _REFINER, [0])
    patches = studio.sample_patches(600)
    quantise(out / _PROPOSER, patches)
    quantise(out / _REFINER, patches)


def _read(folder: Path, mode: int) -> Iterator[Array]:
    return (np.asarray(cv2.imread(str(path), mode)) for path in sorted(folder.iterdir()))


if __name__ == "__main__":
    typer.run(main)
