"""Faces against names: misfiled photos and lookalikes.

Most tests use noise for photos, and a network that reads a person's number from them.
"""

import shutil
from contextlib import nullcontext

import numpy as np
import pytest

import morf_dist
from morf_dist.enrolment import enrol, segment_builder
from morf_dist.enrolment.lookalikes import LookalikeFound, LookalikeGuard
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import Entry
from morf_dist.matching.network import NetworkMatcher
from morf_dist.networks.network import Network
from morf_dist.search import similar_pairs
from tests.cli.conftest import morf
from tests.gallery import kit
from tests.service.servers import photo, serving

SETTINGS = kit.SETTINGS | {"matcher": "tests.enrolment.test_checks:Numbers"}


class NumberReader(Network):
    """Strangers' embeddings are at right angles, and one person's nearly equal."""

    name, width = "numbers", 256

    def embed(self, faces):
        noise = np.array([face.crop[10:14, :64].ravel() for face in faces], np.float32)
        people = [int(face.crop[:8].sum()) % 251 for face in faces]
        return np.eye(256, dtype=np.float32)[people] + (noise - noise.mean(1)[:, None]) / 5000


class Numbers(NetworkMatcher):
    def open(self, model):
        return NumberReader()


@pytest.fixture(autouse=True)
def good_quality(monkeypatch):
    """Noise is no face, and would get the benefit of the doubt."""
    monkeypatch.setattr(segment_builder, "quality", lambda face: 1.0)


def face(person, take=0, shadow=False):
    image = kit.pixels(1000 * person + take) // 4 + 128
    image[:, :40] //= 30 if shadow else 1
    image[:8] = 0
    image[0, 0] = person
    return kit.pgm(image)


def enroll(photos, gallery, **options):
    return morf_dist.enroll(photos, gallery, **SETTINGS, **options)


def files(root, photos):
    for path, data in photos.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    return root


def rejected(done):
    return sorted(reject.path.rpartition("/")[2] for reject in done.rejects)


def pairs(done):
    return sorted((pair.subject, pair.other) for pair in done.lookalikes)


def crowd(count):
    return {f"p{person}": face(person) for person in range(1, count + 1)}


def test_the_odd_photo_out_is_rejected_on_every_run(tmp_path):
    source = files(
        tmp_path / "in", {"ada/0.pgm": face(2), "ada/1.pgm": face(1), "ada/2.pgm": face(1, 1)}
    )
    for added in (2, 0):
        done = enroll(source, tmp_path / "g")
        assert (done.added, rejected(done)) == (added, ["0.pgm"])
        assert "not the person in the other photos of 'ada'" in done.rejects[0].reason
    assert enroll(source, tmp_path / "g", allow_conflicts=True).added == 1
    assert not enroll(source, tmp_path / "g").rejects


def test_stored_photos_outvote_any_number_of_a_namesake(tmp_path):
    enroll({"ada": face(1)}, tmp_path)
    done = enroll({"ada": [face(1, 1), *(face(2, take) for take in range(4))]}, tmp_path)
    assert (done.added, len(done.rejects)) == (1, 4)


def test_without_a_majority_nobody_gets_the_name(tmp_path):
    done = enroll({"ada": [face(1), face(2)], "bo": face(3)}, tmp_path)
    assert morf_dist.subjects(tmp_path) == ["bo"]
    assert ["show different people" in reject.reason for reject in done.rejects] == [True, True]


def test_a_folder_of_folders_is_rejected_whole_with_a_hint(tmp_path):
    photos = {f"staff/ada/{take}.pgm": face(1, take) for take in range(5)}
    done = enroll(files(tmp_path / "in", photos | {"staff/bo/0.pgm": face(2)}), tmp_path / "g")
    assert len(done.rejects) == 6 and not done.people
    assert f"if {tmp_path}/in/staff is a folder of people" in done.rejects[0].reason


def test_one_persons_subfolders_are_no_folder_of_people(tmp_path):
    photos = {f"ada/{take % 2}/{take}.pgm": face(1, take) for take in range(5)}
    done = enroll(files(tmp_path / "in", photos | {"ada/0/x.pgm": face(2)}), tmp_path / "g")
    assert rejected(done) == ["x.pgm"] and "folder" not in done.rejects[0].reason


def test_overwriting_a_persons_only_photo_corrects_it(tmp_path):
    enroll(files(tmp_path / "in", {"ada.pgm": face(1)}), tmp_path / "g")
    assert enroll(files(tmp_path / "in", {"ada.pgm": face(2) + b"\n"}), tmp_path / "g").replaced


def test_a_photo_in_harsh_light_gets_the_benefit_of_the_doubt(tmp_path):
    assert not enroll({"ada": [face(1), face(2, shadow=True)]}, tmp_path).rejects
    assert enroll({"ada": face(3)}, tmp_path).rejects


def test_a_strangers_row_gives_the_person_no_attribute(tmp_path):
    files(
        tmp_path, {"1.pgm": face(1), "2.pgm": face(2), "t.csv": b"subject,path,id\nada,2.pgm,7\n"}
    )
    enroll({"ada": tmp_path / "1.pgm"}, tmp_path / "g")
    assert rejected(enroll(tmp_path / "t.csv", tmp_path / "g", attributes="id")) == ["2.pgm"]
    assert not Gallery.open(tmp_path / "g").person("ada").attributes


def test_a_name_with_more_photos_than_are_compared_with(tmp_path):
    done = enroll({"ada": [*(face(1, take) for take in range(300)), face(2)]}, tmp_path)
    assert (done.added, len(done.rejects)) == (300, 1)


@pytest.mark.parametrize("block", [2, 8192])
def test_lookalikes_are_enrolled_and_reported_once(tmp_path, monkeypatch, block):
    monkeypatch.setattr(similar_pairs, "BLOCK_PHOTOS", block)
    assert pairs(enroll(crowd(40) | {"twin": face(3, 1)}, tmp_path)) == [("twin", "p3")]
    photos = {"p3": face(3, 2), "a": face(30, 1), "b": face(50), "c": face(50, 1), "d": face(51)}
    done = enroll(photos, tmp_path)
    assert pairs(done) == [("a", "p30"), ("c", "b")] and done.people == 45
    version = morf_dist.info(tmp_path)["version"]
    assert not enroll(photos, tmp_path).lookalikes
    assert morf_dist.info(tmp_path)["version"] == version
    assert not enroll({"e": face(30, 2)}, tmp_path, allow_conflicts=True).lookalikes
    assert not Gallery.open(tmp_path).snapshot().settings


@pytest.mark.parametrize("tidied", [False, True])
def test_a_rerun_reports_what_an_interrupted_run_did_not(tmp_path, tidied):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    enroll({"ada": face(99)}, tmp_path)
    photos = {"twin": face(99, 1)} | crowd(40)
    with pytest.raises(KeyboardInterrupt):
        enroll(photos, tmp_path, progress=interrupt)
    assert "twin" in morf_dist.subjects(tmp_path)
    if tidied:
        morf_dist.optimize(tmp_path)
    else:
        assert not enroll({"other": face(98)}, tmp_path).lookalikes
    assert pairs(enroll(photos, tmp_path)) == [("twin", "ada")]
    assert not enroll(photos, tmp_path).lookalikes


class Before(InProcess):
    """Lets another writer act before this one's task of some number."""

    def __init__(self, number, action):
        self.actions = [*[None] * number, action]

    def submit(self, function, *args):
        if self.actions and (action := self.actions.pop(0)):
            action()
        return super().submit(function, *args)


def enroll_one(name, data, gallery, executor, **options):
    entries = [Entry("upload", name, data=data)]
    return enrol.enroll(entries, gallery, connect=lambda _: nullcontext(executor), **options)


def test_of_two_racing_runs_the_later_reports(tmp_path):
    enroll(crowd(2), tmp_path)
    racing = Before(0, lambda: enroll({"ada": face(9)}, tmp_path))
    assert pairs(enroll_one("twin", face(9, 1), tmp_path, racing)) == [("twin", "ada")]


def test_the_search_follows_segments_that_are_rewritten_under_it(tmp_path):
    enroll(crowd(3), tmp_path)
    for action in (lambda: morf_dist.remove(tmp_path, "p2"), lambda: morf_dist.optimize(tmp_path)):
        done = enroll_one("twin", face(1, 1), tmp_path, Before(1, action), restore=True)
        assert pairs(done) == [("twin", "p1")]
        morf_dist.remove(tmp_path, "twin")


def test_the_guard_refuses_a_lookalike_who_slips_in_before_its_commit(tmp_path):
    class Overtaken(LookalikeGuard):
        def check(self, *args):
            super().check(*args)
            enroll({"ada": face(9)}, tmp_path)

    enroll(crowd(2), tmp_path)
    with pytest.raises(LookalikeFound, match="'ada'"):
        enroll_one("twin", face(9, 1), tmp_path, InProcess(), guard=Overtaken(None))
    assert not any(b"twin" in data for data in kit.files(tmp_path).values())


def test_a_rebuild_keeps_what_the_gallery_has_accepted(tmp_path):
    photos = {"ada": [face(1), face(2)], "twin": face(1, 1)}
    enroll(photos, tmp_path / "old", allow_conflicts=True)
    done = morf_dist.rebuild(tmp_path / "old", tmp_path / "new", lights=3)
    assert (done.added, done.rejects, done.lookalikes) == (3, [], [])


def test_the_search_runs_on_ray(tmp_path, ray_executor):
    photos = crowd(20) | {"twin": face(3, 1), "p1": [face(1), face(1, 1)]}
    done = enroll(photos, tmp_path, cluster="local")
    assert pairs(done) == [("twin", "p3")] and not done.rejects


def test_synthetic_people_pass_and_the_command_reports_a_second_name(tmp_path):
    morf("synth", 60, tmp_path / "in")
    morf("enroll", tmp_path / "in", tmp_path / "g", "--no-images")
    files(tmp_path, {"twin.png": photo(7, (3, 3)), "triplet.png": photo(7, (-3, 3))})
    said = morf("enroll", tmp_path / "twin.png", tmp_path / "g", status=3).stderr
    assert "'twin' matches 'synthetic-0000007'" in said
    morf("enroll", tmp_path / "triplet.png", tmp_path / "g", "--allow-conflicts")
    assert morf_dist.info(tmp_path / "g")["people"] == 62


def test_the_service_asks_before_it_enrols_a_lookalike(tmp_path):
    enroll(crowd(3), tmp_path)
    before = kit.files(tmp_path)
    with serving(tmp_path) as server, server.client() as client:
        answer = client.post("/people?subject=twin", content=face(2, 1))
        assert (answer.status_code, answer.json()["other"]) == (409, "p2")
        assert "allow_conflicts=true" in answer.json()["error"]
        answer = client.post("/people?subject=p1", content=face(2, 1))
        assert answer.status_code == 422 and "allow_conflicts=true" in answer.json()["error"]
        assert kit.files(tmp_path) == before
        assert client.post(
            "/people?subject=twin&allow_conflicts=true", content=face(2, 1)
        ).is_success
        assert client.post("/people?subject=new", content=face(4)).json()["people"] == 5


def test_real_faces(real_faces, tmp_path):
    def orl(person, *takes):
        return [real_faces / f"orl/s{person}/{take}.pgm" for take in takes]

    photos = {f"s{person}": orl(person, 1, 2, 3) for person in range(1, 9)}
    photos["s1"] += orl(10, 1)
    done = morf_dist.enroll(photos | {"again": orl(2, 4, 5)}, tmp_path, images=False)
    assert [reject.path for reject in done.rejects] == [str(orl(10, 1)[0].resolve())]
    assert pairs(done) == [("again", "s2")]


def test_a_real_folder_of_people_is_rejected_though_they_are_alike(real_faces, tmp_path):
    source = tmp_path / "in"
    shutil.copytree(real_faces / "lfw_colour", source / "staff")
    done = morf_dist.enroll(source, tmp_path / "g", images=False, main_face=True)
    assert not done.people and "is a folder of people" in done.rejects[-1].reason
