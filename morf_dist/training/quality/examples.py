"""Faces, as photographed and spoiled, labelled with how much of their identity is left."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.geometry import apply
from morf_dist.faces.alignment import main_face
from morf_dist.faces.cutting import cut_face
from morf_dist.faces.quality import FLAWS
from morf_dist.networks.network import Network
from morf_dist.training.quality.damage import DAMAGES

UNSPOILED = -1
_COPIES = 2
# Unrecognisable faces resemble each other. These many directions are taken to be theirs.
_BLIND_DIRECTIONS = 6


class Examples(NamedTuple):
    crops: Array
    flaws: Array
    """For each, an index into FLAWS, or UNSPOILED."""
    likeness: Array
    """To the mirror image of the unspoiled photo, from about 0 to 1."""


def make_examples(photos: Iterable[Array], networks: Sequence[Network], rng: Generator) -> Examples:
    """From RGB photos of one person each. The mirror image stands in for a second photo."""
    crops, flaws = [], []
    embeddings: list[list[Array]] = [[] for _ in networks]
    for photo in photos:
        try:
            face, mirrored = (main_face(each, "auto") for each in (photo, photo[:, ::-1].copy()))
        except Rejected:
            continue
        faces = [face]
        flaws.append(UNSPOILED)
        for _ in range(_COPIES):
            flaw, damage = DAMAGES[rng.integers(len(DAMAGES))]
            spoiled = damage(photo, face, rng)
            if rng.random() < 0.15:
                spoiled = dict(DAMAGES)["noisy"](spoiled, face, rng) // 2 + spoiled // 2
            faces.append(_found_again(spoiled, face))
            flaws.append(FLAWS.index(flaw))
        crops += [each.crop for each in faces]
        for network, found in zip(networks, embeddings, strict=True):
            found.append(network.embed([mirrored, *faces]))
    likeness = np.mean([_likeness(np.array(each)) for each in embeddings], axis=0)
    return Examples(np.array(crops), np.array(flaws), likeness.ravel())


def _found_again(spoiled: Array, face: Face) -> Face:
    """Where the finder puts it now; or, if the finder loses it, where it was."""
    try:
        found = main_face(spoiled, "auto")
        if np.abs(np.subtract(found.box, face.box)).max() < (face.box[2] - face.box[0]) / 2:
            return found
    except Rejected:
        pass
    return cut_face(spoiled, face.transform, apply(face.transform, face.landmarks))


def _likeness(embeddings: Array) -> Array:
    """From (people, 1 + faces, width), each face's cosine with the first, (people, faces).

    What unrecognisable faces have in common does not count, or two blurs would seem a match.
    """
    units = embeddings - embeddings[:, 0].mean(axis=0)
    units /= np.linalg.norm(units, axis=-1, keepdims=True)
    plain = np.vecdot(units[:, 1:], units[:, :1])
    ruined = units[:, 1:][plain < np.quantile(plain, 0.1)]
    blind = np.linalg.svd(ruined, full_matrices=False).Vh[:_BLIND_DIRECTIONS]
    units -= units @ blind.T @ blind
    return np.vecdot(units[:, 1:], units[:, :1])
