"""identify, verify and calibrate, and how their results come out."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from morf_dist.inputs.decoding import decode
from tests.cli.conftest import morf, name, records
from tests.inputs.test_decoding import AS_STORED, saved, turned

COMMAND = [sys.executable, "-m", "morf_dist"]
LOSSY = {"jpg": "JPEG", "heic": "HEIF"}
ODD_NAMES = ["007", "=1+1", "[bold]Ann[red]", 'Doe, "Jo"', "José", "张伟"]


@pytest.fixture
def odd(here):
    """A gallery of the six people under names that programs mangle."""
    for person, odd_name in enumerate(ODD_NAMES):
        spelling = unicodedata.normalize("NFD", odd_name)
        (here / f"photos/{name(person)}.png").rename(here / f"photos/{spelling}.png")
    morf("enroll", "photos", "odd", "--align", "none", "--no-images")
    return "odd"


def test_a_record_for_each_probe_in_order(here):
    (here / f"probes/{name(2)}.png").write_bytes(b"not an image")
    result = morf("identify", "gallery", "probes", "--top-k", 3, "--rejects", "r.jsonl", status=3)
    found = records(result)
    assert [each["probe"] for each in found] == [f"probes/{name(n)}.png" for n in range(6)]
    assert [each["subject"] for each in found] == [None if n == 2 else name(n) for n in range(6)]
    assert found[2]["error"] == json.loads((here / "r.jsonl").read_text())["reason"]
    scores = [candidate["score"] for candidate in found[0]["candidates"]]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert found[0]["score"] == scores[0]
    assert found[0]["azimuth"] == pytest.approx(-40, abs=20)


@pytest.mark.parametrize("align", ["auto", "none"])
def test_each_form_of_a_photo_gets_the_answer_of_its_clean_twin(here, align):
    morf("enroll", "photos", "twins", "--align", align, "--no-images")
    grey = decode((here / f"probes/{name(3)}.png").read_bytes())
    image = Image.fromarray(grey)
    exact = {
        **{f"turned-{n}.png": turned(grey, n, "PNG") for n in AS_STORED},
        **{f"{m}.tif": saved(image.convert(m), "TIFF") for m in ("RGB", "RGBA", "P", "LA", "CMYK")},
        **{f"plain.{f}": saved(grey, f) for f in ("PPM", "BMP", "GIF", "WEBP")},
        "deep.png": saved(grey.astype(np.uint16) * 257, "PNG"),
        "really a png, é.JPG": saved(grey, "PNG"),
    }
    lossy = {f"{n}.{e}": turned(grey, n, f) for n in AS_STORED for e, f in LOSSY.items()}
    (here / "forms").mkdir()
    for file, data in (exact | lossy | {".DS_Store": b"\0", "Thumbs.db": b"\0"}).items():
        (here / "forms" / file).write_bytes(data)

    [clean] = records(morf("identify", "twins", f"probes/{name(3)}.png"))
    found = {
        r["probe"].removeprefix("forms/"): r for r in records(morf("identify", "twins", "forms"))
    }
    assert {file: r["subject"] for file, r in found.items()} == dict.fromkeys(
        exact | lossy, name(3)
    )
    for file in exact:
        assert found[file]["score"] == pytest.approx(clean["score"], abs=1e-3), file


def test_every_output_format_holds_the_same_results(here, odd):
    (here / "probes/z.jpg").touch()
    expected = records(morf("identify", odd, "probes", status=3))
    assert [each["subject"] for each in expected] == [*ODD_NAMES, None]
    for out in ("r.jsonl", "r.CSV", "new/r.parquet"):
        assert morf("identify", odd, "probes", "--out", out, status=3).stdout == ""

    assert [json.loads(line) for line in (here / "r.jsonl").read_bytes().splitlines()] == expected
    assert pq.read_table("new/r.parquet").to_pylist() == expected
    with (here / "r.CSV").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["subject"] for row in rows] == ["007", "'=1+1", *ODD_NAMES[2:], ""]
    assert json.loads(rows[0]["candidates"]) == expected[0]["candidates"]
    assert float(rows[0]["azimuth"]) == expected[0]["azimuth"] < 0


def test_a_terminal_gets_a_table_with_names_as_they_are(here, odd):
    (here / "probes/\x1b[2J.jpg").touch()
    screen, terminal = pty.openpty()
    arguments = [*COMMAND, "identify", odd, "probes"]
    process = subprocess.Popen(arguments, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait(60) == 3
    header, rejected, *rows = shown.decode().splitlines()
    assert header.split()[:2] == ["subject", "score"]
    assert rejected.endswith(r"probes/\x1b[2J.jpg: the file is empty")
    assert [row[:20].strip() for row in rows[:6]] == ODD_NAMES


@pytest.fixture
def long_job(here):
    """An identify with far more results than a pipe holds, after its first."""
    (here / "many.csv").write_text("path\n" + f"probes/{name(0)}.png\n" * 2000)
    arguments = [*COMMAND, "identify", "gallery", "many.csv", "--cluster", "none"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["subject"] == name(0)
        yield process
        process.kill()


def test_a_closed_pipe_ends_the_job_quietly(long_job):
    long_job.stdout.close()
    assert long_job.wait(60) == 141
    assert b"Error" not in long_job.stderr.read()


def test_ctrl_c_ends_the_job_without_a_traceback(long_job):
    long_job.send_signal(signal.SIGINT)
    _, messages = long_job.communicate(timeout=60)
    assert (long_job.returncode, messages.splitlines()[-1]) == (130, b"Interrupted.")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("nowhere probes --out kept.csv", 1, "no gallery"),
        ("gallery probes --out kept.csv --fpir 5", 2, "between 0 and 1"),
        ("gallery probes --out kept.csv --matcher best", 2, "unknown matcher"),
        ("gallery kept.csv --out kept.csv", 2, "destroy"),
        ("gallery probes --out kept.csv --rejects kept.csv", 2, "destroy"),
        ("gallery probes --out results.xlsx", 2, ".parquet"),
        ("gallery probes --out kept.csv/results.csv", 1, "cannot write"),
    ],
)
def test_a_mistake_is_named_and_old_results_stay(here, arguments, status, cause):
    (here / "kept.csv").write_text("path\nprobes/a.jpg\n")
    assert cause in morf("identify", *arguments.split(), status=status).stderr
    assert (here / "kept.csv").read_text() == "path\nprobes/a.jpg\n"


def test_verify(here):
    probe = f"probes/{name(1)}.png"
    assert records(morf("verify", "gallery", name(1), probe))[0]["subject"] == name(1)
    assert records(morf("verify", "gallery", name(2), probe))[0]["subject"] is None
    assert "nobody" in morf("verify", "gallery", "nobody", probe, status=1).stderr
    morf("verify", "gallery", name(1), "probes", status=2)
    (here / probe).write_bytes(b"")
    assert records(morf("verify", "gallery", name(1), probe, status=3))[0]["error"]


def test_calibrate_changes_the_thresholds(here):
    morf("synth", 40, "people")
    morf("enroll", "people", "forty", "--align", "none", "--no-images")
    morf("synth", 40, "cameras", "--light", "30,20")
    [before] = records(morf("identify", "forty", f"probes/{name(0)}.png"))
    [summary] = records(morf("calibrate", "forty", "cameras"))
    [after] = records(morf("identify", "forty", f"probes/{name(0)}.png"))
    assert (summary["matcher"], summary["probes"]) == ("fused", 40)
    assert after["subject"] == name(0)
    assert (after["score"], after["threshold"]) != (before["score"], before["threshold"])


def test_all_faces_gives_a_record_and_a_box_for_each(tmp_path, real_faces):
    people = ["Ariel_Sharon", "Donald_Rumsfeld"]
    for person in people:
        first = real_faces / f"lfw_colour/{person}/{person}_0001.jpg"
        morf("enroll", first, tmp_path / "gallery", "--subject", person)
    photos = [real_faces / f"lfw_colour/{person}/{person}_0002.jpg" for person in people]
    pair = np.hstack([decode(photo.read_bytes()) for photo in photos])
    (tmp_path / "pair.heic").write_bytes(turned(pair, 6, "HEIF"))
    assert len(records(morf("identify", tmp_path / "gallery", tmp_path / "pair.heic"))) == 1
    found = records(morf("identify", tmp_path / "gallery", tmp_path / "pair.heic", "--all-faces"))
    halves = {each["subject"]: each["box"][0] // 250 for each in found if each["subject"]}
    assert halves == {"Ariel_Sharon": 0, "Donald_Rumsfeld": 1}
