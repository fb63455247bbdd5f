"""Trains the quality network, as docs/quality.md describes."""

import logging
from pathlib import Path

import cv2
import numpy as np
import torch
import typer

from morf_dist.networks.catalogue import network_file, open_network
from morf_dist.training.finder.weights import export
from morf_dist.training.quality.examples import make_examples
from morf_dist.training.quality.network import train_network


def main(photos: Path, mobilefacenet: Path, out: Path, steps: int = 4000) -> None:
    """PHOTOS is a flat folder with one photo of each person.

    dlib's network and the ONNX file MOBILEFACENET label them. OUT is the ONNX file to write.
    """
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    files = network_file("dlib"), network_file(mobilefacenet, "rgb", "imagenet")
    images = (
        np.asarray(cv2.imread(str(p), cv2.IMREAD_COLOR_RGB)) for p in sorted(photos.iterdir())
    )
    examples = make_examples(images, list(map(open_network, files)), np.random.default_rng(0))
    export(train_network(examples, np.random.default_rng(0), steps), out, [0])


if __name__ == "__main__":
    typer.run(main)
