"""What a config means. Planning reads no pixels, so most files here are empty."""

from collections import Counter
from dataclasses import replace

import pytest

from morf_dist import UsageError, evaluate
from morf_dist.core.model import default_model
from morf_dist.evaluation import protocol
from morf_dist.evaluation.config import Selection, load_config
from morf_dist.evaluation.protocol import TrainingPlan
from morf_dist.evaluation.schedule import Schedule
from morf_dist.evaluation.selection import select
from tests.evaluation.kit import LIGHTS, ROOT, planned, table, written

CONFIGS = ROOT / "configs"
PAIR = [("Ann", "a.png", "gallery"), ("Ann", "b.png", "probe")]


def touch(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(b"x")


def people(samples):
    return sorted({sample.subject for sample in samples})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The sets' own layouts, with few people."""
    root = tmp_path_factory.mktemp("data")
    lights = [*(f"A{az:+04d}E{el:+03d}.pgm" for az, el in LIGHTS), "_Ambient.pgm", ".info"]
    touch(root, (f"yale_b/b{n:02d}/b{n:02d}_P00{end}" for n in range(12) for end in lights))
    moods = ("normal", "noglasses", "sad", "leftlight")
    touch(root, (f"yale_a/subject0{n}.{mood}.png" for n in (1, 2) for mood in moods))
    touch(root, (f"orl/s{n}/{k}.pgm" for n in (1, 11) for k in (1, 2, 10)))
    counts = {"Al": 3, "Bo": 1, "Cy": 2, "Di": 1, "Ed": 1}
    touch(root, (f"lfw/{n}/{n}_000{k + 1}.jpg" for n in counts for k in range(counts[n])))
    touch(root, ["lfw_colour/Di/Di_0002.jpg"])
    header = ("subject", "path", "race", "gender", "age")
    touch(root, ["fairface/test.csv"])
    table(root / "fairface/test.csv", [(n, f"{n}.jpg", *"rga") for n in range(203)], header)
    return root


@pytest.mark.parametrize(
    ("config", "gallery", "probes", "runs"),
    [
        ("papers/table-2", 12, 108, 25),
        ("papers/table-3", 12, 108, 28),
        ("papers/table-3-wide", 12, 108, 28),
        ("papers/table-4", 12, 108, 7),
        ("papers/figure-3", 12, 108, 5),
        ("papers/figure-4", 12, 108, 15),
        ("papers/cones-38", 24, 96, 6),
        ("papers/cones-10", 20, 80, 6),
        ("product/yale-b", 12, 108, 2),
        ("product/yale-a", 2, 4, 2),
        ("product/orl", 2, 4, 2),
        ("product/lfw", 2, 3, 2),
        ("product/fairface", 200, 3, 1),
        ("default-model", 2, 4, 2),
    ],
)
def test_the_shipped_configs(data, config, gallery, probes, runs):
    found = planned(CONFIGS / f"{config}.toml", data)
    assert (len(found.gallery), len(found.probes), len(found.runs)) == (gallery, probes, runs)


def test_yale_b_as_distributed(real_faces):
    found = planned(CONFIGS / "papers/cones-10.toml", real_faces)
    assert len(found.gallery) == 70
    assert Counter(map(found.subset, found.probes)) == {"2": 120, "3": 120, "4": 140, "5": 190}
    found = planned(CONFIGS / "product/yale-b.toml", real_faces)
    assert (len(found.gallery), len(found.probes)) == (38, 2376)
    assert len(people(next(iter(found.runs.values()))[0].model.textures)) == 900


def test_folds_score_everybody_once_and_never_by_their_own_model(data):
    experiment = planned(CONFIGS / "product/yale-b.toml", data)
    names = people(experiment.gallery)
    for recipe, (even, odd) in experiment.runs.items():
        assert people(even.probes) == people(odd.model.lit) == names[::2]
        assert people(odd.probes) == people(even.model.lit) == names[1::2]
        assert len(even.probes + odd.probes) == len(experiment.probes)
        assert people(even.model.textures) == ["Bo", "Ed"]
        assert even.model.align == recipe.align


def test_only_methods_that_learn_get_a_model(data):
    runs = planned(CONFIGS / "papers/table-3.toml", data).runs
    bare = {(r.relight, r.matcher) for r, folds in runs.items() if folds[0].model is None}
    assert bare == {(r, m) for r in ("none", "naive") for m in ("l1", "lbp", "ltp")}
    assert isinstance(runs[list(runs)[-1]][0].model, TrainingPlan)


def test_what_configs_share_is_done_once(data):
    three, four = (planned(CONFIGS / f"papers/{n}.toml", data) for n in ("table-3", "figure-4"))
    assert Schedule([three, four], None).photos == Schedule([three], None).photos
    assert Schedule([four], None).photos < Schedule([three], None).photos


def test_people_are_chosen_from_either_end(data):
    lfw = str(data / "lfw")
    assert people(select(Selection(source=lfw, last_people=2))) == ["Di", "Ed"]
    assert people(select(Selection(source=lfw, first_people=3, last_people=2))) == ["Bo", "Cy"]


def test_subsets_come_from_the_table_or_the_light(tmp_path):
    cells = [("dim", 0, 0, ""), ("", 12, 0, ""), ("", "-12,5", 0, ""), ("", 120, 0, "")]
    cells += [("", "n/a", "", "lamp"), ("", "", "", "")]
    rows = [("Ann", f"{at}.png", " Probe", *each) for at, each in enumerate(cells)]
    header = ("Subject", "Path", "Role", "Subset", "Azimuth", "Elevation", "Light")
    found = planned(table(tmp_path / "t.csv", [PAIR[0], *rows], header))
    assert list(map(found.subset, found.probes)) == ["dim", "1", "2", "5", "lamp", None]


@pytest.mark.parametrize(
    ("subject", "path"),
    [("José_Núñez", "b.png"), ("jose nunez", "b.png"), ("17", "Jose-Nunez/b.png")],
)
def test_a_person_whom_the_model_has_seen_is_refused(tmp_path, subject, path):
    model = tmp_path / "model.npz"
    model.write_bytes(replace(default_model(), trained_on=("José_Núñez",)).to_bytes())
    enrolled = [(subject, "a.png", "gallery"), ("Bo", "c.png", "gallery"), ("Bo", "d.png", "probe")]
    assert planned(table(tmp_path / "unscored.csv", enrolled), model=model).runs
    scored = table(tmp_path / "scored.csv", [*enrolled, (subject, path, "probe")])
    with pytest.raises(UsageError, match=f"trained on 1 of the people to be scored .{subject}"):
        evaluate(scored, model=model, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_packaged_model_refuses_its_own_people(tmp_path):
    rows = [(default_model().trained_on[0], path, role) for _, path, role in PAIR]
    with pytest.raises(UsageError, match="is trained on"):
        planned(table(tmp_path / "t.csv", rows))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*PAIR, ("ANN", "c.png", "train")], "is trained on"),
        ([*PAIR, ("Bo", "c.png", "train"), ("Ann", "d.png", "texture")], "is trained on"),
        ([*PAIR, ("Bo", "c.png", "texture")], "textures serve only in training"),
        ([*PAIR, ("Bo", "c.png", "test")], "has the role 'test'"),
        ([*PAIR, ("", "c.png", "probe")], "row 4 has no subject"),
        ([*PAIR, ("Ann", "./a.png", "probe")], "both in the gallery and a probe"),
        ([PAIR[0], ("ann", "b.png", "probe")], "must spell names alike"),
        (PAIR[:1], "the role probe selects no photo"),
    ],
)
def test_a_wrong_table_is_explained(tmp_path, rows, message):
    with pytest.raises(UsageError, match=message):
        planned(table(tmp_path / "t.csv", rows))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fold = 2", "'fold' is not a setting"),
        ("folds = 1", "folds: Input should be greater"),
        ("folds = 2\nmodel = 'default'", "either a model, or folds"),
        ("extends = 'c.toml'", "extends itself"),
        ("extends = 'gone.toml'", "gone.toml does not exist"),
        ("title = ", "not TOML"),
        ("gallery.match = '('", "gallery.match: .*regular expression"),
        ("gallery.match = 'z.png'", r"\[gallery\] selects no photo"),
        ("textures.source = '{data}/lfw'", "give --data DIR, or set MORF_FACES"),
        ("runs.matcher = 'lpb'", "unknown matcher 'lpb'"),
        ("runs.matcher = 'onnx'", "set `network`"),
        ("by = 'race'", "no column 'race' to report by, only role, subject"),
        ("network = 'edgefaec'", "edgefaec' is not a file, nor one of"),
        ("runs.lights = [4, 0]", "lights must be from 1"),
        ("runs.align = 'off'", "runs.align: Input should be 'auto' or 'none'"),
    ],
)
def test_a_wrong_config_is_explained(tmp_path, monkeypatch, text, message):
    monkeypatch.delenv("MORF_FACES", raising=False)
    table(tmp_path / "t.csv", PAIR)
    with pytest.raises(UsageError, match=message):
        planned(written(tmp_path / "c.toml", f"photos.source = 't.csv'\n{text}"))


def test_a_column_with_too_many_values_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "MOST_GROUPS", 1)
    file = table(tmp_path / "t.csv", [*PAIR, ("Bo", "c.png", "probe")])
    with pytest.raises(UsageError, match="'subject' has 2 values"):
        evaluate(file, by="subject", out=tmp_path / "out")


def test_paths_are_relative_to_the_file_that_holds_them(tmp_path):
    (tmp_path / "sets").mkdir()
    written(tmp_path / "sets/base.toml", "\ufeff[photos]\nsource = 'faces'\nfirst_people = 3")
    own = "extends = 'sets/base.toml'\nmodel = 'm.npz'\nphotos.first_people = 5"
    config = load_config(written(tmp_path / "c.toml", own), None)
    assert config.photos == Selection(source=str(tmp_path / "sets/faces"), first_people=5)
    assert config.model == str(tmp_path / "m.npz")
    for network, meant in ("edgeface", "edgeface"), ("n.onnx", str(tmp_path / "n.onnx")):
        assert (
            load_config(written(tmp_path / "c.toml", f"{own}\nnetwork = '{network}'"), None).network
            == meant
        )
