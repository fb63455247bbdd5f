"""The gallery is restored from a backup while the service runs."""

import shutil

import pytest

import morf_dist
from morf_dist.gallery.gallery import Gallery
from morf_dist.service import backend
from tests.service.servers import PEOPLE, eventually, photo, serving


def answers(client):
    """All that the service says about who is in the gallery."""
    found = client.post("/identify", files={"image": photo(0)})
    listed = client.get("/people")
    assert (found.status_code, listed.status_code) == (200, 200)
    return found.text, listed.text


@pytest.mark.parametrize("ahead", [0, 1], ids=["same version", "earlier version"])
def test_nobody_who_was_erased_from_the_backup_is_named(own_gallery, tmp_path, monkeypatch, ahead):
    # Without the beat, the request itself must notice.
    monkeypatch.setattr(backend, "SECONDS_BETWEEN_BEATS", 50)
    backup = shutil.copytree(own_gallery, tmp_path / "backup")
    morf_dist.remove(backup, PEOPLE[0])
    live = Gallery.open(own_gallery)
    while live.snapshot().version < Gallery.open(backup).snapshot().version + ahead:
        live.store_setting("note", "the histories part here")
    with serving(own_gallery) as server, server.client() as client:
        assert all(PEOPLE[0] in text for text in answers(client))
        shutil.rmtree(own_gallery)
        backup.rename(own_gallery)
        for text in answers(client):
            assert PEOPLE[0] not in text
            assert PEOPLE[1] in text
        assert client.get("/health").status_code == 200


def test_the_service_is_unhealthy_while_the_gallery_is_away(own_gallery, tmp_path):
    with serving(own_gallery) as server, server.client() as client:
        away = own_gallery.rename(tmp_path / "away")
        eventually(lambda: client.get("/health").status_code == 503)
        assert "is gone" in client.get("/people").json()["error"]
        away.rename(own_gallery)
        eventually(lambda: client.get("/health").status_code == 200)
        assert all(PEOPLE[0] in text for text in answers(client))
