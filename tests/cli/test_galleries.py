"""enroll, and the commands that look after a gallery."""

import csv
import shutil

import pytest

from tests.cli.conftest import morf, name, records
from tests.networks.test_onnx_file import small_network

QUICK = ("--align", "none", "--matcher", "l1", "--lights", 2)


def test_a_gallery_from_first_photo_to_erasure(here):
    morf("synth", 2, "photos", "--start", 6)
    assert "2 added, 0 replaced, 6 unchanged" in morf("enroll", "photos", "gallery").stderr
    assert morf("list", "gallery").stdout.splitlines() == [name(n) for n in range(8)]

    assert "'nobody' is not in" in morf("remove", "gallery", name(0), "nobody", status=3).stderr
    morf("remove", "gallery", "nobody", status=1)
    morf("optimize", "gallery")
    [info] = records(morf("info", "gallery"))
    assert (info["people"], info["photos"], info["segments"], info["lights"]) == (7, 7, 1, 64)

    assert "--restore" in morf("enroll", "photos", "gallery", status=3).stderr
    assert "1 added" in morf("enroll", "photos", "gallery", "--restore").stderr
    assert "sound: 8 people" in morf("check", "gallery").stderr


def test_a_directory_is_put_right_and_its_table_undoes_nothing(here):
    rows = [
        f"Ann,photos/{name(0)}.png,1",
        f"Ann,photos/{name(1)}.png,",
        f"Bo,photos/{name(2)}.png,2",
    ]
    (here / "staff.csv").write_text("\n".join(["subject,path,No", *rows]))
    again = ("enroll", "staff.csv", "staff", *QUICK, "--attribute", "no")
    morf(*again)
    assert "--merge" in morf("rename", "staff", "Ann", "Bo", status=1).stderr
    morf("rename", "staff", "Ann", "Anne")
    assert "they are now 'Anne'" in morf("remove", "staff", "Ann", status=1).stderr
    morf("edit", "staff", "Anne", "--set", "desk=a=b", "--unset", "no")
    morf("edit", "staff", "Anne", "--set", "desk", status=2)
    assert "3 unchanged" in morf(*again).stderr

    [anne] = records(morf("show", "staff", "Anne"))
    assert (anne["subject"], anne["attributes"]) == ("Anne", {"desk": "a=b"})
    morf("remove", "staff", "Anne", "--photo", "", status=2)
    morf("remove", "staff", "Anne", "--photo", anne["photos"][1]["id"])
    assert "removed from this person" in morf(*again, status=3).stderr
    assert records(morf("show", "staff", "Anne"))[0]["photos"] == anne["photos"][:1]


def test_info_counts_each_photo_once_after_a_person_gains_one(here):
    morf("enroll", f"probes/{name(0)}.png", "gallery")
    [info] = records(morf("info", "gallery"))
    assert (info["people"], info["photos"]) == (6, 7)


def test_check_names_a_damaged_file(here):
    chunk = max((here / "gallery/segments").rglob("*"), key=lambda path: path.stat().st_size)
    chunk.write_bytes(b"damaged")
    assert str(chunk) in morf("check", "gallery", status=1).stderr


def test_each_rejected_file_is_listed_and_the_others_keep_their_names(here):
    whole = (here / f"photos/{name(1)}.png").read_bytes()
    (here / f"photos/{name(1)}.png").write_bytes(whole[:500])
    (here / "photos/=empty.jpg").touch()
    (here / f"photos/{name(3)}.png").rename(here / "photos/IMG_0042.png")
    result = morf("enroll", "photos", "new", *QUICK, "--rejects", "rejects.csv", status=3)

    with (here / "rejects.csv").open() as file:
        rejects = {row["path"].rpartition("/")[2]: row for row in csv.DictReader(file)}
    assert len(rejects) == 3
    assert "truncated" in rejects[f"{name(1)}.png"]["reason"]
    assert "--subject" in rejects["IMG_0042.png"]["reason"]
    assert rejects["=empty.jpg"]["subject"] == "'=empty"
    assert all(row["reason"] in result.stderr for row in rejects.values())
    kept = [name(n) for n in (0, 2, 4, 5)]
    found = records(morf("identify", "new", "probes"))
    assert [found[n]["candidates"][0]["subject"] for n in (0, 2, 4, 5)] == kept


def test_enrolling_nobody_fails(here):
    (here / "empty.jpg").touch()
    assert "the file is empty" in morf("enroll", "empty.jpg", "new", status=1).stderr
    assert not (here / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("enroll nowhere new", 2, "nowhere does not exist"),
        ("enroll gallery photos", 1, "holds no photos"),
        ("enroll photos probes", 1, "not a gallery"),
        ("enroll photos new --matcher best", 2, "unknown matcher 'best'"),
        ("enroll photos new --lights 0", 2, "lights must be"),
        ("enroll photos new --align maybe", 2, "maybe"),
        ("enroll photos new --model probes/synthetic-0000000.png", 1, "not a model file"),
        ("enroll photos new --matcher onnx", 2, "--network FILE"),
        ("enroll photos new --network probes/synthetic-0000000.png", 2, "not an ONNX model"),
        ("enroll photos new --rejects list.doc", 2, ".csv"),
        ("enroll photos gallery --lights 9", 2, "lights 64, not 9"),
        ("enroll people.csv new --rejects ./people.csv", 2, "destroy"),
        ("list nowhere", 1, "no gallery"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_made(here, arguments, status, cause):
    assert cause in morf(*arguments.split(), status=status).stderr
    assert {path.name for path in here.iterdir()} == {"gallery", "photos", "probes"}


def test_the_users_network_travels_with_the_gallery(here):
    (here / "net.onnx").write_bytes(small_network())
    morf("enroll", "photos", "new", "--align", "none", "--network", "net.onnx")
    (here / "net.onnx").unlink()
    morf("synth", 1, "photos", "--start", 6)
    morf("enroll", "photos", "new")
    assert records(morf("info", "new"))[0]["matcher"] == "fused"
    found = records(morf("identify", "new", "photos"))
    assert [each["candidates"][0]["subject"] for each in found] == [name(n) for n in range(7)]


def test_everything_on_s3(here, s3):
    morf("synth", 3, f"{s3}/photos")
    morf("enroll", f"{s3}/photos", f"{s3}/gallery", *QUICK, "--rejects", f"{s3}/rejects.csv")
    morf("identify", f"{s3}/gallery", f"{s3}/photos", "--out", f"{s3}/results.csv")
    morf("export", f"{s3}/gallery", f"{s3}/export")
    morf("export", f"{s3}/gallery", f"{s3}/export", status=2)
    shutil.rmtree("gallery")
    morf("enroll", f"{s3}/export/gallery.csv", "gallery", *QUICK)
    assert records(morf("info", "gallery"))[0]["photos"] == 9


def test_a_config_file_gives_options_and_the_command_line_wins(here):
    (here / "jobs").mkdir()
    (here / "jobs/morf.toml").write_text(
        '\ufeffmatcher = "l1"\ntop_k = 2\nlights = 9\n'
        '[enroll]\nno-images = true\nalign = "none"\nlights = 3\nrejects = "rejects.csv"\n'
    )
    morf("enroll", "photos", "new", "--config", "jobs/morf.toml", "--matcher", "correlation")
    [info] = records(morf("info", "new"))
    assert (info["matcher"], info["lights"], info["images"]) == ("correlation", 3, False)
    assert (here / "jobs/rejects.csv").read_text() == "path,reason,subject\n"
    found = records(morf("identify", "new", "probes", "--config", "jobs/morf.toml"))
    assert len(found[0]["candidates"]) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("light_s = 3", "'light_s' is not a setting; did you mean 'lights'?"),
        ("[enrol]\nlights = 3", "'enrol' is not a command; did you mean 'enroll'?"),
        ("[identify]\nlights = 3", "not a setting of identify"),
        ("lights = 2.5", "--lights"),
        ("lights = [1]", "one number or text"),
        ('images = "no"', "true or false"),
        ("matcher = l1", "line 1"),
    ],
)
def test_a_wrong_config_file_is_refused(here, text, cause):
    (here / "morf.toml").write_text(text)
    assert cause in morf("enroll", "photos", "new", "--config", "morf.toml", status=2).stderr
