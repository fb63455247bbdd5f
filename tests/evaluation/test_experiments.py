"""Whole experiments, on synthetic faces."""

import io
import os
import shutil
from html.parser import HTMLParser

import pyarrow.parquet as pq
import pytest

import morf_dist
from morf_dist.api.inputs import load_model
from morf_dist.core.storage import read_bytes
from morf_dist.evaluation import schedule
from morf_dist.inputs.decoding import encode
from tests.cli.conftest import morf, records
from tests.evaluation.kit import ROOT, commands, example, photo, planned, table, written, yale_like
from tests.streams.films import background, face, scene

MARKUP = "<img src=x onerror=alert(1)> $\\bad$ {{ 7 * 7 }}"


def totals(rows):
    return {row["run"]: row for row in rows if row["subset"] == "all"}


def trials(folder):
    return pq.read_table(io.BytesIO(read_bytes(f"{folder}/trials.parquet"))).to_pylist()


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.text, self.attributes = "", []
        self.feed(read_bytes(file).decode())

    def handle_starttag(self, tag, attributes):
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    written(tmp_path / "side.toml", example("evaluation.md", "toml"))
    return tmp_path


def test_the_example_of_the_docs_gives_what_enroll_and_identify_give(here):
    *_, result = (morf(*words) for words in commands("evaluation.md"))
    rates = totals(records(result))
    assert rates["none + correlation"]["rank1"] < rates["morf-log + correlation"]["rank1"]

    morf("enroll", "faces/front", "gallery", "--matcher", "correlation", "--align", "none")
    expected = records(morf("identify", "gallery", "faces/side"))
    rows = [row for row in trials("results/side") if row["run"] == "morf-log + correlation"]
    assert [row["mated"] for row in rows] == [True] * 8 + [False] * 2
    assert [row["best"] for row in rows] == [r["candidates"][0]["subject"] for r in expected]
    assert [row["score"] for row in rows] == pytest.approx([r["score"] for r in expected], 1e-4)

    morf("remove", "gallery", rows[0]["truth"])
    [left_out] = records(morf("identify", "gallery", rows[0]["probe"]))
    assert rows[0]["stranger_score"] == pytest.approx(left_out["score"], 1e-4)


def test_a_table_is_enough_and_its_bad_photos_count_as_errors(here):
    names, rows = [MARKUP, "Bo", "Cy", "Di"], []
    for person, name in enumerate(names):
        photo(here / f"g{person}.png", person)
        photo(here / f"p{person}.png", person, (20, 0))
        rows += [
            (name, f"g{person}.png", "gallery"),
            (name, f"p{person}.png", "probe", MARKUP, 20, 0),
        ]
    (here / "g3.png").write_bytes(b"")
    photo(here / "mislabelled.png", 1, (10, 0))
    rows += [(MARKUP, "mislabelled.png", "probe"), ("Bo", "<b>gone.png", "probe")]
    table(here / "t.csv", rows, ("subject", "path", "role", "subset", "azimuth", "elevation"))

    result = morf("evaluate", "t.csv", "--by", "subject", "--rejects", "rejects.csv", status=3)
    rates = totals(records(result))
    assert list(rates) == ["none + fused", "morf-log + fused"]
    assert {(r["probes"], r["errors"], r["rejected"]) for r in rates.values()} == {(6, 3, 1)}
    assert {r["not_enrolled"] for r in rates.values()} == {1}
    assert len((here / "rejects.csv").read_text().splitlines()) == 3
    saved = pq.read_table("results/t/summary.parquet").to_pylist()
    assert [{"experiment": "t", **row} for row in saved] == records(result)

    page = Page("results/t/report.html")
    assert f"{MARKUP} taken for Bo" in page.text
    assert "<b>gone.png" in page.text
    assert "Relit against real" in page.text
    assert "1 gallery photo, 1 probe." in page.text
    assert not [name for name, _ in page.attributes if name in ("onerror", "href")]
    kinds = {value.partition(";")[0] for name, value in page.attributes if name == "src"}
    assert kinds == {"data:image/jpeg", "data:image/svg+xml"}


def test_rates_by_column_cover_groups_and_sets_of_strangers_alone(here):
    for person in range(5):
        photo(here / f"g{person}.png", person)
        photo(here / f"p{person}.png", person, (20, 0))
    header = ("subject", "path", "role", "Age Group", "site")
    gallery = [(f"n{person}", f"g{person}.png", "gallery") for person in range(2)]
    ages = ["10-19", "10-19", "3-9", "3-9", ""]
    probes = [(f"n{at}", f"p{at}.png", "probe", age, "all") for at, age in enumerate(ages)]
    table(here / "mixed.csv", gallery + probes, header)
    # The enrolled photo itself, under another name, is sure to be named.
    shutil.copy(here / "g0.png", here / "copy.png")
    table(here / "t.csv", [*gallery, probes[2], ("twin", "copy.png", "probe", "70")], header)
    written(here / "strangers.toml", "photos.source = 't.csv'\nby = 'age_group'")

    by = "--by", "Age Group", "--by", "site"
    rows = records(morf("evaluate", "mixed.csv", "--relight", "none", *by))
    assert [(row["subset"], row["probes"], row["strangers"]) for row in rows] == [
        ("all", 2, 3),
        ("age_group=(blank)", 0, 1),
        ("age_group=3-9", 0, 2),
        ("age_group=10-19", 2, 0),
        ("site=all", 2, 3),
    ]
    _, _, children, teens, _ = rows
    assert (children["by"], children["group"], children["named"]) == ("age_group", "3-9", None)
    assert children["strangers_named_high"] > 0.8
    assert teens["named_low"] < teens["named_high"]
    assert [row["by_age_group"] for row in trials("results/mixed")] == [*ages[:4], "(blank)"]

    [done] = morf_dist.evaluate("strangers.toml", relight="none", cluster="none")
    assert {row["rank1"] for row in done.summary} == {None}
    assert (done.summary[-1]["group"], done.summary[-1]["strangers_named"]) == ("70", 1)
    assert "all of strangers" in Page(done.report).text
    for name in "summary", "curves":
        files = (f"results/{folder}/{name}.parquet" for folder in ("mixed", "strangers"))
        assert pq.read_schema(next(files)) == pq.read_schema(next(files))


def test_the_report_says_why_nobody_is_named(here):
    morf("synth", 2, "faces/front")
    morf("synth", 2, "faces/side", "--light", "10,0")
    [done] = morf_dist.evaluate("side.toml", relight="none", cluster="none")
    assert (done.summary[-1]["open_set"], done.summary[-1]["named"]) == (1, 0)
    assert "a gallery of 2 people is too small" in Page(done.report).text


def test_a_network_reaches_every_matcher_that_takes_one(here, real_networks):
    morf("synth", 3, "faces/front")
    morf("synth", 3, "faces/side", "--light", "10,0")
    file = real_networks / "mobilefacenet.onnx"
    matchers = [word for name in ("fused", "network", "resnet") for word in ("--matcher", name)]

    def scores(*options):
        morf("evaluate", "side.toml", "--relight", "none", *matchers, *options)
        return {row["run"]: row["score"] for row in trials("results/side")}

    usual, given = scores(), scores("--network", file)
    assert [usual[run] != given[run] for run in usual] == [True, True, False]
    said = "The network mobilefacenet.onnx: none + fused; none + network."
    assert said in Page("results/side/report.html").text

    morf(
        "enroll",
        "faces/front",
        "gallery",
        "--relight",
        "none",
        "--align",
        "none",
        "--network",
        file,
    )
    *_, last = records(morf("identify", "gallery", "faces/side"))
    assert given["none + fused"] == pytest.approx(last["score"], 1e-4)


@pytest.mark.parametrize(("main_face", "enrolled"), [("false", 0), ("true", 1)])
def test_main_face_admits_a_gallery_photo_of_two(here, main_face, enrolled):
    pair = scene((face(1), 150, 170), (face(2), 380, 170), behind=background(640, 480))
    (here / "pair.png").write_bytes(encode(pair))
    photo(here / "probe.png", 1)
    table(here / "t.csv", [("Al", "pair.png", "gallery"), ("Al", "probe.png", "probe")])
    config = written(here / "c.toml", f"main_face = {main_face}\nphotos.source = 't.csv'")
    [done] = morf_dist.evaluate(config, relight="none", matcher="l1", cluster="none")
    assert (done.summary[-1]["rank1"], done.summary[-1]["not_enrolled"]) == (enrolled, 1 - enrolled)


def test_each_fold_trains_its_own_model_and_plug_in(here):
    yale_like(here / "yale_b", 6)
    written(
        here / "learner.py",
        """
import numpy as np
from morf_dist.matching.compared.pixels import Correlation

class Learner(Correlation):
    @classmethod
    def learn(cls, training, model):
        return model.with_part("learner", {"first": np.array(int(training.lit[0].name[-2:]))})

    def compare(self, probes, gallery):
        return super().compare(probes, gallery) + 10 * self.model.part("learner")["first"]
""",
    )
    config = ROOT / "configs/papers/figure-3.toml"
    [done] = morf_dist.evaluate(
        config, data=here, relight=["none", "morf"], matcher="learner:Learner", cluster="none"
    )
    assert not done.rejects
    sizes = {row["subset"]: row["probes"] for row in done.summary}
    assert sizes == {"1": 6, "2": 12, "3": 18, "4": 12, "5": 6, "1-4": 48, "all": 54}
    assert "Subset 2lit 12\N{EN DASH}25.5° off axis" in Page(done.report).text
    plain, relit = totals(done.summary).values()
    assert plain["rank1"] < relit["rank1"]
    model = load_model("results/figure-3/model-none-fold1.npz")
    assert model.trained_on == ("sitter01", "sitter03", "sitter05")
    for row in trials("results/figure-3"):
        assert (row["score"] > 5) == (row["truth"] not in model.trained_on)


@pytest.mark.parametrize(
    ("config", "file", "shots", "others", "probes"),
    [
        ("pie", "pie/illum/0400{0}/{1}_{2:02d}.ppm", range(2, 23), ("27", "05", 11), 20),
        ("multi-pie", "multi_pie/00{0}_01_01_{1}_{2:02d}.png", range(20), ("051", "140", 7), 18),
    ],
    ids=["pie", "multi-pie"],
)
def test_the_papers_own_protocols_on_stand_ins(here, config, file, shots, others, probes):
    camera, other_camera, frontal = others
    yale_like(here / "yale_b", 3)
    for person in range(2):
        photo(here / file.format(person, other_camera, frontal), 10 + person)
        for shot in shots:
            photo(here / file.format(person, camera, shot), 10 + person, (4 * (shot - frontal), 0))
    config = ROOT / f"configs/licensed/{config}.toml"
    experiment = planned(config, here)
    assert [shot.path for shot in experiment.gallery] == [
        str(here / file.format(person, camera, frontal)) for person in range(2)
    ]
    [fold] = list(experiment.runs.values())[-1]
    assert (len(experiment.runs), len(fold.model.lit)) == (22, 30)

    options = {"model": "default", "relight": "morf", "matcher": "correlation", "cluster": "none"}
    [done] = morf_dist.evaluate(config, data=here, **options)
    [rates] = totals(done.summary).values()
    assert (rates["probes"], len(done.summary)) == (2 * probes, probes + 1)
    assert rates["rank1"] > 0.9


def test_a_run_that_can_enrol_nobody_says_why_and_the_others_go_on(here):
    morf("synth", 2, "faces/front")
    morf("synth", 2, "faces/side", "--light", "10,0")
    [done] = morf_dist.evaluate("side.toml", relight=["cone", "none"], by="subset")
    assert [row["rank1"] for row in totals(done.summary).values()] == [0, 1]
    assert "at least 3 photos" in done.rejects[0].reason


def test_the_docs_plug_ins_run_on_ray_as_they_do_here(here, embedded_ray, s3, monkeypatch):
    guard = f"""
import os
import shutil

class Elsewhere(Gradients):
    def compare(self, probes, gallery):
        assert os.getpid() != {os.getpid()}
        return super().compare(probes, gallery)
"""
    written(here / "mine.py", example("extending.md", "python") + guard)
    *_, identified, evaluated = (morf(*words) for words in commands("extending.md"))
    assert list(totals(records(evaluated))) == [
        "none + mine:Gradients",
        "mine:Cylinder + mine:Gradients",
    ]
    expected = [record["score"] for record in records(identified)]

    def scores(matcher, cluster, out):
        morf_dist.evaluate(
            "side.toml", relight="mine:Cylinder", matcher=matcher, cluster=cluster, out=out
        )
        return [row["score"] for row in trials(f"{out}/side")]

    assert scores("mine:Gradients", "none", "here") == pytest.approx(expected, 1e-4)
    assert scores("mine:Elsewhere", "local", s3) == pytest.approx(expected, 1e-4)
    monkeypatch.setattr(schedule, "FEWEST_PHOTOS_TO_SPREAD", 1)
    assert scores("mine:Elsewhere", "local", "spread") == pytest.approx(expected, 1e-4)
    assert [path.name for path in (here / "spread").iterdir()] == ["side"]
