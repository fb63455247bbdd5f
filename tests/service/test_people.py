import gc
import shutil
import unicodedata

import numpy as np
import pytest

import morf_dist
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode, encode
from morf_dist.search.shard import Shard
from morf_dist.service import backend
from tests.service.servers import MARKUP, PEOPLE, SIDE, bearer, eventually, photo, serving


def named(client, image):
    return client.post("/identify?fpir=1e-5", content=image).json()["results"][0]["subject"]


def test_any_name_works_in_every_route_of_a_new_gallery(tmp_path):
    with serving(tmp_path / "new") as server, server.client() as client:
        assert client.get("/health").status_code == 200
        assert client.get("/people").json() == {"people": [], "total": 0}
        assert client.post("/identify", content=photo(0)).status_code == 404
        for person, name in enumerate(["../a/b?c#d%2F+&", MARKUP, "José 山田 عمر", ".."]):
            query, probe = {"subject": unicodedata.normalize("NFD", name)}, photo(person, SIDE)
            assert client.post("/people", params=query, content=photo(person)).json()["added"] == 1
            found = client.get("/people", params={"containing": query["subject"].upper()})
            assert found.json()["people"] == [name]
            assert named(client, probe) == name
            assert client.post("/verify", params=query, content=probe).json()["subject"] == name
            assert client.get("/relit", params=query).status_code == 200
            assert client.delete("/people", params=query).json()["removed"] == [name]
            assert named(client, probe) is None
            assert client.get("/relit", params=query).status_code == 404


def test_enrolment_says_what_it_refuses(own_gallery):
    with serving(own_gallery) as server, server.client() as client:

        def enrol(query, image):
            response = client.post(f"/people?{query}", content=image)
            return response.status_code, response.json().get("error")

        assert enrol("subject=+", photo(7)) == (400, "the name is empty")
        assert enrol("subject=Eve", encode(np.zeros((200, 200)))) == (422, "no face found")
        assert client.delete("/people?subject=Eve").status_code == 404
        client.delete("/people?subject=Ada")
        status, reason = enrol("subject=Ada", photo(0))
        assert status == 422
        assert reason.endswith("restore=true to undo that")
        assert enrol("subject=Ada&restore=true", photo(0)) == (200, None)
        files = [("images", ("good", photo(7))), ("images", ("bad", b""))]
        done = client.post("/people?subject=Eve", files=files).json()
        assert (done["added"], [each["path"] for each in done["rejects"]]) == (1, ["bad"])


def test_names_come_a_page_at_a_time(client):
    assert client.get("/people?offset=1&limit=2").json() == {"people": PEOPLE[1:3], "total": 4}


def test_relit_pictures_follow_the_light(client, enrolled):
    colour = encode(np.dstack([decode(photo(0))] * 3) * (1, 0.8, 0.6))
    for azimuth in 60, -60:
        crop = decode(client.get(f"/relit?subject=Ada&azimuth={azimuth}").content)
        own = decode(client.post(f"/relit?azimuth={azimuth}", content=colour).content)
        for picture in crop, own:
            assert (picture[:, :42].mean() - picture[:, 42:].mean()) * np.sign(azimuth) > 10
    assert own.shape == decode(colour).shape
    assert client.get("/relit?subject=Ada&azimuth=nan").status_code == 400

    azimuth, elevation = Gallery.open(enrolled).lights[20].tolist()
    exact = client.get(f"/relit?subject=Ada&azimuth={azimuth}&elevation={elevation}").content
    near = f"/relit?subject=Ada&azimuth={azimuth + 3}&elevation={elevation}"
    assert client.get(f"{near}&snap=true").content == exact != client.get(near).content


def test_an_idle_pool_forgets_whom_another_program_erased(own_gallery):
    with serving(own_gallery) as server, server.client() as client:
        [shard] = [
            each
            for each in gc.get_objects()
            if type(each) is Shard and each._gallery.location == str(own_gallery)
        ]

        def holds_ada():
            return any(held.contents.find("Ada") for held in list(shard._versions.values()))

        assert holds_ada()
        morf_dist.remove(own_gallery, "Ada")
        eventually(lambda: not holds_ada())
        assert client.get("/people").json()["people"] == PEOPLE[1:]


def test_health_follows_the_gallery(own_gallery, tmp_path):
    with serving(own_gallery) as server, server.client() as client:
        shutil.move(own_gallery, tmp_path / "away")
        eventually(lambda: client.get("/health").status_code == 503)
        assert str(own_gallery) in client.get("/health").json()["error"]
        assert client.get("/health", headers=bearer("wrong")).json()["error"] is None
        assert "morf_healthy 0.0" in client.get("/metrics").text
        assert client.post("/identify", content=photo(0)).status_code == 500
        shutil.move(tmp_path / "away", own_gallery)
        eventually(lambda: client.get("/health").status_code == 200)
        assert named(client, photo(0)) == "Ada"


def test_a_pool_that_hangs_is_not_healthy(client, monkeypatch):
    monkeypatch.setattr(backend, "SECONDS_UNTIL_STUCK", 0)
    assert "not answered" in client.get("/health").json()["error"]


def test_a_folder_of_other_things_is_not_served(tmp_path):
    (tmp_path / "letter.txt").touch()
    with pytest.raises(morf_dist.MorfError, match="not a gallery"), serving(tmp_path):
        pass
