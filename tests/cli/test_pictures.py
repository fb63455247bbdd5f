"""demo, relight, export and synth."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest

from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode, encode
from tests.cli.conftest import morf, name, records

PHOTO = f"photos/{name(0)}.png"


def picture(path):
    return decode(Path(path).read_bytes())


def test_the_demo_runs_on_ray_and_again_in_the_same_folder(tmp_path, monkeypatch, embedded_ray):
    monkeypatch.chdir(tmp_path)
    first = morf("demo")
    assert "faces are synthetic" in first.stderr
    assert [each["subject"] for each in records(first)] == [name(0)] * 3 + [name(1)] * 3 + [
        None
    ] * 2
    assert picture("morf-demo/relit.png").shape == (5 * 96, 12 * 84)

    again = morf("demo", "--cluster", "none")
    assert again.stderr.partition("Named")[2] == first.stderr.partition("Named")[2]
    assert len(morf("list", "morf-demo/gallery").stdout.splitlines()) == 24


def test_the_demo_keeps_out_of_other_peoples_folders(here):
    assert "holds other files" in morf("demo", ".", status=2).stderr


def test_a_synthetic_person_is_fixed_by_their_number(here):
    morf("synth", 2, "more", "--start", 5)
    assert (picture(f"more/{name(5)}.png") == picture(f"photos/{name(5)}.png")).all()
    assert (picture(f"more/{name(5)}.png") != picture(f"more/{name(6)}.png")).mean() > 0.5


def test_relit_pictures_keep_the_photos_colour_and_size(here):
    tinted = cv2.resize(picture(PHOTO), (252, 288))[..., None] * [0.8, 0.6, 0.4]
    Path("colour.png").write_bytes(encode(tinted.astype(np.uint8)))
    morf("relight", "colour.png", "out", "--light", "60,0", "--light", "-60,0", "--align", "none")
    left, right = picture("out/relit_A+060E+00.png"), picture("out/relit_A-060E+00.png")
    assert left.shape == right.shape == tinted.shape
    assert left[:, :126].mean() > 1.5 * left[:, 126:].mean()
    assert right[:, 126:].mean() > 1.5 * right[:, :126].mean()
    red, _, blue = left.mean(axis=(0, 1))
    assert red / blue == pytest.approx(2, abs=0.3)


def test_one_file_gets_a_sheet_and_is_not_overwritten(here):
    options = ("--lights", 9, "--grid", "paper", "--align", "none")
    morf("relight", PHOTO, "sheet.jpg", *options)
    assert picture("sheet.jpg").shape == (3 * 96, 3 * 84)
    assert "--force" in morf("relight", PHOTO, "sheet.jpg", *options, status=2).stderr
    morf("relight", PHOTO, "sheet.jpg", "--light", "0,0", "--align", "none", "--force")
    assert picture("sheet.jpg").shape == (96, 84)


def test_a_cone_is_explained(here):
    lights = ("0,0", "25,0", "-25,0", "0,25", "0,-25")
    for light in lights:
        morf("synth", 1, f"lit/{light}", "--light", light)
    options = ("--relight", "cone", "--align", "none", "--explain", "--lights", 2)
    morf("relight", *(f"lit/{light}/{name(0)}.png" for light in lights), "out", *options)
    assert {"basis", "surface", "shadows"} < {path.stem for path in Path("out").iterdir()}


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--light 40", "AZ,EL"), ("--light 0,120", "-90 to 90"), ("--explain", "nothing to explain")],
)
def test_relight_names_a_mistake(here, options, cause):
    result = morf("relight", PHOTO, "out", "--align", "none", *options.split(), status=2)
    assert cause in result.stderr


def test_an_export_holds_the_gallerys_images_under_safe_names(here):
    names = ["../../up", "=1+1", "a/b", "a?b", "张伟"]
    rows = "".join(f"{each},photos/{name(n)}.png\n" for n, each in enumerate(names))
    Path("people.csv").write_text(f"subject,path\n{rows}", encoding="utf-8")
    morf("enroll", "people.csv", "odd", "--align", "none", "--lights", 3)
    morf("export", "odd", "out", "--probes", "people.csv")

    with Path("out/gallery.csv").open(encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    files = sorted(str(path.relative_to("out")) for path in Path("out/gallery").glob("*/*"))
    assert sorted(row["path"] for row in table) == files
    assert len(files) == 5 * 4
    assert {row["subject"] for row in table} == {*names, "'=1+1"} - {"=1+1"}
    relit = [row["path"] for row in table if (row["subject"], row["kind"]) == ("a/b", "relit")]
    np.testing.assert_array_equal(
        [picture(f"out/{path}") for path in relit], Gallery.open("odd").images("a/b")[0]
    )
    assert [each["subject"] for each in records(morf("identify", "odd", "out/probes.csv"))] == names
    assert "not empty" in morf("export", "odd", "out", status=2).stderr
