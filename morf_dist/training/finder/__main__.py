"""Trains both networks anew, as docs/alignment.md describes."""

import logging
from pathlib import Path

import cv2
import numpy as np
import torch
import typer

from morf_dist.core.arrays import Array
from morf_dist.training.finder.fitting import export
from morf_dist.training.finder.labels import Labeller
from morf_dist.training.finder.proposer import train_proposer
from morf_dist.training.finder.refiner import train_refiner
from morf_dist.training.finder.scenes import Studio


def main(
    photos: Path,
    pictures: Path,
    out: Path,
    proposer_steps: int = 10_000,
    refiner_steps: int = 36_000,
) -> None:
    """PHOTOS each have a face in the middle, and PICTURES have none. Both are flat folders."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng, labeller = np.random.default_rng(0), Labeller()
    faces = [face for photo in _read(photos) if (face := labeller.label(photo, rng))]
    studio = Studio(faces, _read(pictures), rng)
    export(train_proposer(studio, rng, proposer_steps), out / "face_proposer.onnx", [2, 3])
    export(train_refiner(studio, rng, refiner_steps), out / "face_refiner.onnx", [0])


def _read(folder: Path) -> list[Array]:
    return [np.asarray(cv2.imread(str(p), cv2.IMREAD_GRAYSCALE)) for p in sorted(folder.iterdir())]


if __name__ == "__main__":
    typer.run(main)
