import json

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

import morf_dist
from morf_dist.api.records import json_line
from morf_dist.faces.alignment import main_face
from morf_dist.faces.packing import MEDIA_TYPE, pack_face
from morf_dist.inputs.decoding import decode, encode
from morf_dist.service import limits
from tests.service.servers import PEOPLE, SIDE, photo


def subjects(answers):
    return [result["subject"] for answer in answers for result in answer["results"]]


def test_the_record_is_that_of_the_command(client, enrolled):
    [own] = morf_dist.identify(enrolled, photo(1, SIDE), top_k=2, fpir=0.001, cluster="none")
    query = {"top_k": 2, "fpir": 0.001, "probe": own.probe}
    answer = client.post("/identify", params=query, content=photo(1, SIDE)).json()
    assert answer == {"results": [json.loads(json_line(own))]}
    assert own.subject == "Bashir"


def test_a_stranger_has_candidates_and_no_name(client):
    [result] = client.post("/identify?fpir=1e-6", content=photo(99)).json()["results"]
    assert result["subject"] is None
    assert len(result["candidates"]) == len(PEOPLE)


def test_a_batch_keeps_its_order_around_a_bad_file(client):
    files = {"é 1.png": photo(2, SIDE), "cut.png": photo(0)[:200], "c.png": photo(0, SIDE)}
    response = client.post("/identify/batch", files=[("images", item) for item in files.items()])
    results = [answer["results"][0] for answer in response.json()["answers"]]
    assert [result["probe"] for result in results] == list(files)
    assert [result["subject"] for result in results] == ["Chiyo", None, "Ada"]
    assert "truncated" in results[1]["error"]


def test_all_faces_gives_a_box_for_each(client):
    frame = np.full((200, 400), 100, np.uint8)
    frame[50:146, 40:124], frame[50:146, 260:344] = decode(photo(0)), decode(photo(3))
    results = client.post("/identify?all_faces=true", content=encode(frame)).json()["results"]
    assert {(r["subject"], r["box"][0] > 200) for r in results} == {("Ada", False), ("Dara", True)}
    [result] = client.post("/identify?min_face=200", content=encode(frame)).json()["results"]
    assert "200 pixels wide" in result["error"]


def test_an_aligned_face_is_answered_like_its_photo(client):
    face, kind = pack_face(main_face(decode(photo(3)), "auto")), {"Content-Type": MEDIA_TYPE}
    [result] = client.post("/identify", content=face, headers=kind).json()["results"]
    [of_photo] = client.post("/identify", content=photo(3)).json()["results"]
    assert result == of_photo | {"faces": None}
    assert "bytes" in client.post("/verify?subject=Ada", content=b"1", headers=kind).json()["error"]


def test_verify(client):
    def verify(name):
        return client.post("/verify", params={"subject": name}, files={"image": photo(0, SIDE)})

    assert verify("Ada").json()["subject"] == "Ada"
    assert verify("Dara").json()["subject"] is None
    assert verify("Nobody").status_code == 404


def test_a_path_is_never_opened(client, tmp_path):
    path = tmp_path / "ada.png"
    path.write_bytes(photo(0))
    [result] = client.post("/identify", params={"probe": path}, content=str(path)).json()["results"]
    assert "not a JPEG" in result["error"]
    assert client.post("/identify/batch", files={"images": (None, str(path))}).status_code == 400


@pytest.mark.parametrize("query", ["top_k=0", "fpir=1", "fpir=nan", "align=some", "topk=3"])
def test_a_bad_option_is_named(client, server, query):
    name = query.partition("=")[0]
    response = client.post(f"/identify?{query}", content=photo(0))
    assert response.status_code == 400
    assert name in response.json()["error"]
    with server.stream(query) as stream:
        assert name in json.loads(stream.recv(30))["error"]


def test_a_bad_form_is_the_clients_fault(client):
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    assert client.post("/identify/batch", content=photo(0), headers=broken).status_code == 400
    assert client.post("/identify", files=[("images", b"1")] * 2).status_code == 400
    too_many = [("images", b"1")] * (limits.BODY_IMAGES + 1)
    assert str(limits.BODY_IMAGES) in client.post("/identify/batch", files=too_many).json()["error"]


def test_a_stream_answers_at_once_and_in_order(server):
    with server.stream() as stream:
        stream.send(b"not an image")
        assert json.loads(stream.recv(30))["results"][0]["error"]
        for number in range(12):
            stream.send(photo(number % 4, SIDE))
        answers = [json.loads(stream.recv(30)) for _ in range(12)]
    assert subjects(answers) == PEOPLE * 3
    assert answers[-1]["results"][0]["probe"] == "12"


@pytest.mark.parametrize(("message", "cause"), [("text", "binary"), (b"x" * 11, "unanswered")])
def test_a_stream_that_breaks_the_rules_is_told_and_closed(server, monkeypatch, message, cause):
    monkeypatch.setattr(limits, "UNANSWERED_BYTES", 10)
    with server.stream() as stream:
        stream.send(message)
        assert cause in json.loads(stream.recv(30))["error"]
        with pytest.raises(ConnectionClosed, match="1008"):
            stream.recv(30)
