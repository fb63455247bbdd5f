import numpy as np
import pytest

from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.matching.block_features import (
    BLOCK,
    REACH,
    ShiftedBlocks,
    blocks_of,
    quantised_detail,
)

PHOTOS = np.stack([synthetic_photo(default_model(), person) for person in range(4)])


def correlations(probe, gallery):
    return ShiftedBlocks(quantised_detail(probe)).correlate(blocks_of(gallery))


def test_it_equals_the_plain_definition():
    probe = np.pad(quantised_detail(PHOTOS[0]).astype(float), REACH)
    gallery = quantised_detail(PHOTOS[1]).astype(float)
    best = []
    for top in range(0, gallery.shape[0], BLOCK[0]):
        for left in range(0, gallery.shape[1], BLOCK[1]):
            block = gallery[top:, left:][: BLOCK[0], : BLOCK[1]]
            windows = [
                probe[top + down :, left + across :][: BLOCK[0], : BLOCK[1]]
                for down, across in np.ndindex(2 * REACH + 1, 2 * REACH + 1)
            ]
            cosines = [(w * block).sum() / np.linalg.norm(w) for w in windows]
            best.append(max(cosines) / np.linalg.norm(block))
    assert correlations(PHOTOS[0], PHOTOS[1:2])[0] == pytest.approx(np.mean(best), abs=1e-4)


def test_small_shifts_and_exposure_cost_little():
    scores = correlations(np.roll(PHOTOS[2], (2, -3), axis=(0, 1)) // 2, PHOTOS)
    assert scores[2] > 0.85
    assert np.delete(scores, 2).max() < 0.5


def test_a_score_does_not_depend_on_its_batch():
    alone = [correlations(PHOTOS[0], photo[None])[0] for photo in PHOTOS]
    assert correlations(PHOTOS[0], PHOTOS).tolist() == alone
