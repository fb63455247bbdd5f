"""One person over HTTP: their card, their edits, and who may see their attributes."""

import json

import numpy as np
import pytest

from morf_dist.inputs.decoding import decode, encode
from tests.service.servers import MARKUP, PEOPLE, SEARCH_TOKEN, TOKEN, bearer, photo, serving


@pytest.fixture
def server(own_gallery):
    with serving(own_gallery) as server:
        yield server


def named(client, image):
    return client.post("/identify", content=image).json()["results"][0]["subject"]


def test_a_person_is_renamed_merged_edited_and_relieved_of_a_photo(client):
    assert client.post("/rename?subject=Ada&to=Bashir").status_code == 409
    assert client.post("/rename?subject=Eve&to=Fay").status_code == 404
    assert client.post("/rename?subject=Ada&to=Eve").json()["subject"] == "Eve"
    assert named(client, photo(0)) == "Eve"
    merged = client.post("/rename?subject=Eve&to=Bashir&merge=true").json()
    assert named(client, photo(0)) == "Bashir"
    own, misfiled = (each["id"] for each in merged["photos"])

    assert client.put("/attributes?subject=Bashir", json={"a": 1, "b": "2"}).status_code == 200
    client.put("/attributes?subject=Bashir", json={"a": MARKUP})
    for body in "", "[]", '{"a": null}', '{"a": {}}', '{"": "b"}', "[" * 5000:
        assert client.put("/attributes?subject=Bashir", content=body).status_code == 400

    for given, status in ("", 400), ("0" * 12, 404), (misfiled, 200), (own, 409):
        assert client.delete(f"/people?subject=Bashir&photo={given}").status_code == status
    assert client.get(f"/photo?subject=Bashir&photo={misfiled}").status_code == 404
    assert named(client, photo(0)) != "Bashir"
    card = client.get("/person?subject=Bashir").json()
    assert card == {
        "subject": "Bashir",
        "attributes": {"a": MARKUP},
        "photos": merged["photos"][:1],
    }
    assert 0 < card["photos"][0]["quality"] <= 1


def test_a_stored_picture_is_in_colour_and_upright(client):
    colour = (np.dstack([decode(photo(7))] * 3) * (1, 0.8, 0.6)).astype(np.uint8)
    pictures = []
    for turns in 0, 1:
        image = encode(np.rot90(colour, turns))
        client.post(f"/people?subject={turns}&allow_conflicts=true", content=image)
        pictures.append(decode(client.get(f"/photo?subject={turns}").content).astype(int))
    upright, turned = (picture[:80, :80] for picture in pictures)
    assert upright[..., 0].mean() > 1.4 * upright[..., 2].mean()
    assert np.corrcoef(upright.ravel(), turned.ravel())[0, 1] > 0.85


def test_a_group_photo_enrols_several_people_who_are_erased_apart(client):
    left, right = decode(photo(7)), decode(photo(8))
    group, (height, width) = encode(np.hstack([left, right])), left.shape

    def enrol(query):
        return client.post(f"/people?{query}", content=group)

    assert "main_face=true" in enrol("subject=Eve").json()["error"]
    for point, status in ("", 400), ("1,nan", 400), ("9000,0", 422):
        assert enrol(f"subject=Eve&face={point}").status_code == status
    eve = f"subject=Eve&face={width // 2},{height // 2}&attribute=id=7&attribute=sum=1=1"
    fay = f"subject=Fay&face={width + width // 2},{height // 2}"
    assert [enrol(query).json()["added"] for query in (eve, fay, fay)] == [1, 1, 0]
    assert enrol("subject=Gus&main_face=true").status_code == 422
    assert (named(client, photo(7)), named(client, photo(8))) == ("Eve", "Fay")
    assert client.get("/person?subject=Eve").json()["attributes"] == {"id": "7", "sum": "1=1"}
    client.delete("/people?subject=Eve")
    assert (enrol(eve).status_code, enrol(fay).status_code) == (422, 200)
    assert client.get("/people").json()["people"] == [*PEOPLE, "Fay"]


def test_only_the_full_token_gets_attributes(server, client):
    client.put("/attributes?subject=Ada", json={"id": "007"})
    for token, attributes in (TOKEN, {"id": "007"}), (SEARCH_TOKEN, None):
        given = {"content": photo(0), "headers": bearer(token)}
        with server.stream(token=token) as stream:
            stream.send(photo(0))
            streamed = json.loads(stream.recv(60))
        results = [
            *client.post("/identify", **given).json()["results"],
            *client.post("/identify/batch", **given).json()["answers"][0]["results"],
            client.post("/verify?subject=Ada", **given).json(),
            *streamed["results"],
        ]
        assert [(r["subject"], r["attributes"]) for r in results] == [("Ada", attributes)] * 4
