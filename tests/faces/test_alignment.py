"""The face finder, on synthetic faces whose place is known and on real ones."""

import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.geometry import apply, resample
from morf_dist.faces import alignment
from morf_dist.faces.alignment import (
    find_faces,
    find_turn,
    main_face,
    main_face_and_count,
    main_face_in_file,
    only_face,
)
from morf_dist.faces.pyramid import CENTRE
from morf_dist.inputs.decoding import decode
from tests.streams.films import background, face, scene


def sized(person, width, light=(0, 0)):
    return cv2.resize(face(person, light), (width, width * HEIGHT // WIDTH))


def offset(found, left, top, width):
    """How far the found face is from where one was put, in that face's widths."""
    middle = np.array([left + width / 2, top + width * HEIGHT / WIDTH / 2])
    return np.linalg.norm(apply(found.transform, CENTRE) - middle) / width


@pytest.mark.parametrize("width", [36, 70, 200])
@pytest.mark.parametrize("light", [(0, 0), (85, 10), (-110, 20)])
def test_a_face_is_found_at_any_size_in_any_light(width, light):
    photo = scene((sized(1, width, light), 310, 130), behind=background(640, 480))
    [found] = find_faces(photo, "auto")
    assert offset(found, 310, 130, width) < 0.1
    assert found.resolution == pytest.approx(width / WIDTH, rel=0.15)


@pytest.mark.parametrize("rows, columns", [(np.s_[:], np.s_[:]), (np.s_[12:-8], np.s_[4:-4])])
@pytest.mark.parametrize("side", [32, 64])
def test_a_tight_crop_is_a_face(rows, columns, side):
    crop = cv2.resize(face(2)[rows, columns], (side, side), interpolation=cv2.INTER_AREA)
    found = only_face(crop, "auto")
    assert found.resolution == pytest.approx(side / WIDTH, rel=0.2)
    assert found.cut_off > 0.2


@pytest.mark.parametrize("width, decoded_whole", [(700, False), (150, True)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_is_decoded_only_as_finely_as_its_face_needs(
    width, decoded_whole, orientation, monkeypatch
):
    photo = scene((sized(3, width), 2000, 900), behind=np.full((2801, 4003), 110, np.uint8))
    exif, file, sizes = Image.Exif(), io.BytesIO(), []
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(photo, orientation == 6)).save(file, "JPEG", exif=exif)
    monkeypatch.setattr(alignment, "decode", lambda data: sizes.append(len(data)) or decode(data))
    found, count = main_face_in_file(file.getvalue(), "auto")
    assert (count, bool(sizes)) == (1, decoded_whole)
    assert offset(found, 2000, 900, width) < 0.1
    assert found.resolution == pytest.approx(width / WIDTH, rel=0.15)
    with pytest.raises(Rejected, match="truncated"):
        main_face_in_file(file.getvalue()[:5000], "auto")


def test_a_48_megapixel_photo():
    photo = scene((sized(3, 900), 5000, 1500), behind=np.full((6000, 8000), 110, np.uint8))
    assert offset(only_face(photo, "auto"), 5000, 1500, 900) < 0.1


def test_a_tilted_head_is_set_upright():
    photo = scene((sized(4, 120), 260, 170), behind=background(640, 480))
    tilted = cv2.warpAffine(photo, cv2.getRotationMatrix2D((320, 240), 20, 1), (640, 480))
    crops = [main_face(each, "auto").crop.ravel() for each in (photo, tilted)]
    assert np.corrcoef(crops)[0, 1] > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (32, 32), (480, 640)])
def test_a_picture_without_a_face_is_rejected(shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for picture in (noise, noise * 0, cv2.resize(background(640, 480), shape[::-1])):
        with pytest.raises(Rejected, match="no face found"):
            main_face(picture, "auto")


def test_two_faces_are_refused_for_enrolment_unless_one_stands_out():
    behind = background(640, 480)
    pair = scene((sized(1, 120), 150, 170), (sized(2, 110), 380, 170), behind=behind)
    with pytest.raises(Rejected, match=r"2 faces of similar size.*--main-face"):
        only_face(pair, "auto")
    bystander = scene((sized(1, 160), 240, 140), (sized(2, 60), 540, 60), behind=behind)
    assert len(find_faces(bystander, "auto")) == 2
    assert offset(only_face(bystander, "auto"), 240, 140, 160) < 0.1


def test_a_second_face_counts_wherever_it_stands_unless_the_edge_cuts_it():
    middle = (sized(1, 100), 270, 180)
    row = scene(
        middle, (sized(2, 100), 8, 8), (sized(3, 92), 535, 360), behind=background(640, 480)
    )
    with pytest.raises(Rejected, match="3 faces of similar size"):
        only_face(row, "auto")
    found, count = main_face_and_count(row, "auto")
    assert count == 3
    assert offset(found, 270, 180, 100) < 0.1
    assert np.array_equal(found.transform, main_face(row, "auto").transform)
    one_cut = row[:, 22:]
    assert len(find_faces(one_cut, "auto")) == 3
    assert main_face_and_count(one_cut, "auto")[1] == 2


def test_small_faces_are_found_in_a_large_picture_unless_told_otherwise():
    places = [(150 + 400 * n, 100 + 220 * n) for n in range(9)]
    small = [(sized(n, 32), *place) for n, place in enumerate(places)]
    group = scene(*small, (sized(9, 150), 3000, 300), behind=background(3840, 2160))
    found = find_faces(group, "auto")
    assert len(found) == 10
    assert all(min(offset(each, *place, 32) for each in found) < 0.15 for place in places)
    assert len(find_faces(group, "auto", smallest=100)) == 1


@pytest.mark.parametrize("turn", [1, 2, 3])
def test_a_turned_picture_gives_the_upright_face_in_its_own_pixels(turn):
    upright = scene((sized(2, 110), 90, 60), behind=background(400, 280))
    turned = np.rot90(upright, -turn)
    expected, found = only_face(upright, "auto"), only_face(turned, "auto")
    assert np.abs(found.crop.astype(int) - expected.crop).mean() < 0.5
    assert np.abs(found.chip.astype(int) - expected.chip).mean() < 2
    assert np.array_equal(resample(turned, found.transform, (HEIGHT, WIDTH)), found.crop)

    empty = np.rot90(background(400, 280), -turn)
    assert find_turn([empty, turned]) == turn
    assert find_turn([empty]) is None
    assert len(find_faces(turned, "auto", turn=turn)) == 1
    assert find_faces(turned, "auto", turn=0) == []


def test_align_none_only_resizes():
    assert np.array_equal(main_face(face(5), "none").crop, face(5))


def test_a_persons_frame_is_steady_in_harsh_light(real_faces):
    drifts = []
    for folder in sorted(real_faces.glob("yale_b/yaleB*/"))[:10]:
        paths = [next(folder.glob(f"*A{at}.pgm")) for at in ("+000E+00", "+085E+20", "-110E+15")]
        photos = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
        frontal, *others = (apply(main_face(p, "auto").transform, CENTRE) for p in photos)
        drifts += [np.linalg.norm(other - frontal) for other in others]
    assert np.mean(drifts) < 0.04 * 168


def test_unposed_faces_are_found(real_faces):
    paths = sorted(real_faces.glob("fairface/test/*.jpg"))[:200]
    found = [find_faces(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), "auto") for path in paths]
    assert np.mean([bool(faces) for faces in found]) > 0.95


def test_the_mouths_corners_follow_the_mouth():
    photo = scene((sized(4, 168), 200, 120), behind=background(640, 480))
    columns, rows = np.meshgrid(np.arange(640, dtype="f"), np.arange(480, dtype="f"))
    # Stretch all that lies below the nose, so that the mouth drops by about seven pixels.
    longer = cv2.remap(photo, columns, np.minimum(rows, 244 + (rows - 244) * 0.8), cv2.INTER_LINEAR)
    before, after = (main_face(each, "auto") for each in (photo, longer))
    drop = (apply(after.transform, after.landmarks) - apply(before.transform, before.landmarks))[
        :, 1
    ]
    assert drop[8:].min() > 3
    assert np.abs(drop[:4]).max() < 2
