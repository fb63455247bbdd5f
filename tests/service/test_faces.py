"""The routes without a gallery's people, and the service's network."""

import numpy as np
import pytest

import morf_dist
from morf_dist.core.errors import UsageError
from tests.networks.test_onnx_file import small_network
from tests.service.servers import SEARCH_TOKEN, SIDE, bearer, photo, serving


def form(*photos):
    return [("images", (f"{at}.png", data)) for at, data in enumerate(photos)]


def test_compare_gives_what_the_function_gives(client):
    pair = photo(1), photo(1, SIDE)
    answer = client.post("/compare", files=form(*pair)).json()
    assert answer["same"] and answer["score"] == pytest.approx(morf_dist.compare(*pair).score, 1e-3)
    assert client.post("/compare", files=form(photo(1), photo(2))).json()["same"] is False
    assert "two images" in client.post("/compare", content=photo(1)).json()["error"]


def test_describe_needs_the_full_token(client):
    [face] = client.post("/describe", content=photo(1)).json()["faces"]
    np.testing.assert_allclose(
        face["embedding"], morf_dist.describe(photo(1))[0].embedding, 0, 1e-5
    )
    assert client.post("/describe", headers=bearer(SEARCH_TOKEN)).status_code == 403


def test_a_new_gallery_gets_the_services_network_and_another_is_refused(tmp_path, enrolled):
    (network := tmp_path / "net.onnx").write_bytes(small_network())
    with serving(tmp_path / "new", network=str(network)) as server, server.client() as client:
        assert (
            len(client.post("/describe", content=photo(1)).json()["faces"][0]["embedding"]) == 147
        )
        assert client.post("/people?subject=Ada", content=photo(1)).status_code == 200
    assert morf_dist.info(tmp_path / "new")["network"] == "onnx"
    with pytest.raises(UsageError, match="morf rebuild"), serving(enrolled, network=str(network)):
        pass


def test_a_rebuilt_gallery_may_take_the_old_ones_place_under_the_service(own_gallery, tmp_path):
    (network := tmp_path / "net.onnx").write_bytes(small_network())
    morf_dist.rebuild(own_gallery, tmp_path / "new", network=network, cluster="none")
    with serving(own_gallery) as server, server.client() as client:
        own_gallery.rename(tmp_path / "old")
        (tmp_path / "new").rename(own_gallery)
        assert (
            len(client.post("/describe", content=photo(1)).json()["faces"][0]["embedding"]) == 147
        )
        [result] = client.post("/identify", content=photo(1)).json()["results"]
        assert result["candidates"][0]["subject"] == "Bashir"
