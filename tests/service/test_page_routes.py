"""The routes that the page relies on: its files, previews, and the gallery's state."""

import io
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

import morf_dist
from morf_dist.inputs.decoding import decode, encode
from morf_dist.service.page_routes import PAGE_FILES
from morf_dist.service.preview_routes import LONGEST_SIDE
from tests.service.servers import SEARCH_TOKEN, bearer, eventually, photo, serving


def test_the_files_need_no_token_but_previews_and_the_state_do(client):
    client.headers = {}
    assert {"/", "/page.js"} <= set(PAGE_FILES)
    assert {client.get(path).status_code for path in PAGE_FILES} == {200}
    assert client.get("/state").status_code == 401
    assert client.post("/preview", content=photo(0)).status_code == 401


def test_a_preview_is_upright_and_small(client):
    stored = np.zeros((1000, 3000), np.uint8)
    stored[:, :1500] = 255
    file, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(stored).save(file, "JPEG", exif=exif)
    response = client.post("/preview", content=file.getvalue(), headers=bearer(SEARCH_TOKEN))
    assert (response.headers["image-width"], response.headers["image-height"]) == ("1000", "3000")
    shown = np.asarray(Image.open(io.BytesIO(response.content), formats=["JPEG"]))
    assert shown.shape == (LONGEST_SIDE, round(LONGEST_SIDE / 3))
    assert shown[100].min() > 250 and shown[-100].max() < 5


@pytest.mark.parametrize(("shape", "shown"), [((96, 84), (96, 84)), ((1, 9000), (1, LONGEST_SIDE))])
def test_a_preview_is_neither_enlarged_nor_empty(client, shape, shown):
    response = client.post("/preview", content=encode(np.zeros(shape), "PPM"))
    assert decode(response.content).shape == shown


def test_what_is_no_image_gets_no_preview(client):
    response = client.post("/preview", content=b"words")
    assert response.status_code == 422
    assert "not a JPEG" in response.json()["error"]


def test_the_state_tells_a_change_from_a_replacement(own_gallery, tmp_path):
    backup = shutil.copytree(own_gallery, tmp_path / "backup")
    with serving(own_gallery) as server, server.client() as client:
        first = client.get("/state").json()
        searching = client.get("/state", headers=bearer(SEARCH_TOKEN)).json()
        assert first["full_token"] and searching == first | {"full_token": False}

        morf_dist.remove(own_gallery, "Ada")
        changed = client.get("/state").json()
        assert changed["gallery"] == first["gallery"] and changed["version"] > first["version"]

        own_gallery.rename(tmp_path / "old")
        backup.rename(own_gallery)
        eventually(lambda: client.get("/state").status_code == 200)
        restored = client.get("/state").json()
        assert restored["gallery"] != first["gallery"] and restored["version"] == first["version"]
