import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

import morf_dist
from morf_dist.inputs import arrivals
from tests.cli.conftest import morf
from tests.streams.conftest import photo


@contextmanager
def running(*arguments, **options):
    command = [sys.executable, "-m", "morf_dist", "identify", *arguments, "--cluster", "none"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def _hasty(monkeypatch):
    monkeypatch.setattr(arrivals, "QUIET", 0.05)


def test_each_piped_path_is_answered_before_the_next_is_sent(gallery, tmp_path):
    (tmp_path / "é 1.png").write_bytes(photo("Ada"))
    (tmp_path / "2.png").write_bytes(photo("Bo"))
    with running(gallery, "-", cwd=tmp_path) as process:
        for path, subject in ("é 1.png", "Ada"), ("gone.png", None), ("2.png", "Bo"):
            print(path, file=process.stdin, flush=True)
            record = json.loads(process.stdout.readline())
            assert (record["probe"], record["subject"]) == (path, subject)
        process.stdin.close()
        assert process.wait(60) == 3


@pytest.mark.parametrize(
    "text", [b"a b\nc\n", b"a b\nc", b"\xef\xbb\xbfa b\r\n\r\nc\r\n", b"a b\0c\0", b" \na b\n\nc\n"]
)
def test_lists_of_paths_as_programs_write_them(tmp_path, text):
    (tmp_path / "list").write_bytes(text)
    with (tmp_path / "list").open() as file:
        paths, _ = arrivals.piped_paths(file.fileno())
        assert list(paths) == ["a b", "c"]


def test_a_long_list_is_read_lazily_and_whole(tmp_path):
    expected = [f"photos/{number}.jpg" for number in range(100_000)]
    (tmp_path / "list").write_text("\n".join(expected))
    with (tmp_path / "list").open() as file:
        paths, size = arrivals.piped_paths(file.fileno())
        assert size is None
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) < (tmp_path / "list").stat().st_size
        assert list(paths) == expected


def test_the_command_watches_a_folder_until_it_is_interrupted(gallery, tmp_path):
    (tmp_path / "old.png").write_bytes(photo("Ada"))
    with running(gallery, tmp_path, "--watch") as process:
        assert json.loads(process.stdout.readline())["subject"] == "Ada"
        (tmp_path / "later").mkdir()
        (tmp_path / "later" / "new.png").write_bytes(photo("Bo"))
        assert json.loads(process.stdout.readline())["subject"] == "Bo"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == ""
        assert process.returncode == 130


@pytest.mark.usefixtures("_hasty")
def test_a_file_that_is_being_written_waits(opened, tmp_path):
    def write_slowly():
        with (tmp_path / "slow.png").open("wb", buffering=0) as file:
            for part in b"", photo("Ada")[:2000], photo("Ada")[2000:]:
                time.sleep(0.3)
                file.write(part)

    (tmp_path / "quick.png.part").write_bytes(photo("Bo"))
    threading.Thread(target=write_slowly).start()
    with morf_dist.watch(tmp_path) as photos:
        results = opened.identify(photos)
        assert next(results).subject == "Ada"
        (tmp_path / "quick.png.part").rename(tmp_path / "quick.png")
        assert next(results).subject == "Bo"
        (tmp_path / "quick.png").write_bytes(photo("Cy"))
        assert next(results).subject == "Cy"
    assert list(results) == []


@pytest.mark.usefixtures("_hasty")
def test_a_file_that_stays_damaged_is_rejected_in_the_end(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "PATIENCE", 0.3)
    (tmp_path / "a.png").write_bytes(photo("Ada")[:2000])
    (tmp_path / "b.png").write_bytes(photo("Bo"))
    with morf_dist.watch(tmp_path) as photos:
        results = opened.identify(photos)
        assert next(results).subject == "Bo"
        assert "truncated" in next(results).error


def test_only_a_folder_can_be_watched(gallery, tmp_path):
    assert "not a folder" in morf("identify", gallery, tmp_path / "x", "--watch", status=2).stderr
