import numpy as np
import pytest

from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.matching.block_features import (
    BLOCK,
    COLUMNS,
    REACH,
    STEP,
    ShiftedBlocks,
    blocks_of,
    quantised_detail,
)

PHOTOS = np.stack([synthetic_photo(default_model(), person) for person in range(4)])


def correlations(probe, gallery):
    return ShiftedBlocks(quantised_detail(probe)).correlate(blocks_of(gallery))


@pytest.mark.parametrize(("row", "column", "down", "across"), [(0, 0, 0, 0), (2, 1, 7, 3)])
def test_correlations_equal_their_plain_definition(row, column, down, across):
    probe, gallery = (quantised_detail(photo).astype(float) for photo in PHOTOS[:2])
    top, left = row * BLOCK[0], column * BLOCK[1]
    inside = np.s_[: BLOCK[0] : STEP, : BLOCK[1] : STEP]
    block = gallery[top:, left:][inside]
    window = np.pad(probe, REACH)[top + down :, left + across :][inside]
    expected = (block * window).sum() / np.linalg.norm(block) / np.linalg.norm(window)
    table = ShiftedBlocks(quantised_detail(PHOTOS[0])).correlations(blocks_of(PHOTOS[1:2]))
    found = table[row * COLUMNS + column, 0, down * (2 * REACH + 1) + across]
    assert found == pytest.approx(expected, abs=1e-4)


def test_small_shifts_and_exposure_cost_little():
    scores = correlations(np.roll(PHOTOS[2], (2, -3), axis=(0, 1)) // 2, PHOTOS)
    assert scores[2] > 0.8
    assert np.delete(scores, 2).max() < 0.4


def test_a_score_does_not_depend_on_its_batch():
    alone = [correlations(PHOTOS[0], photo[None])[0] for photo in PHOTOS]
    assert correlations(PHOTOS[0], PHOTOS).tolist() == alone
