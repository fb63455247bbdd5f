"""`morf submit`, to a real two-node cluster."""

import shutil
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from morf_dist.api.records import json_line
from morf_dist.cli.main import app
from morf_dist.core.errors import UsageError
from morf_dist.core.storage import read_bytes
from tests.execution.nodes import finish
from tests.s3 import s3_client

PLUG_INS = Path(__file__).with_name("plug_ins.py")
SECRET = "the-submitters-secret"


def submit(cluster, *words, env=None, **options):
    env = {"AWS_SECRET_ACCESS_KEY": SECRET, **(env or {})}
    return finish(cluster.morf("submit", "--address", cluster.url, *words, env=env, **options))


def test_enrol_into_s3_and_identify(cluster, faces, s3, tmp_path):
    photos = shutil.copytree(faces.photos, tmp_path / "it's $HOME")
    (photos / "broken.png").write_bytes(b"")
    (tmp_path / "my.toml").write_text('align = "none"\nlights = 8\nrelight = "plug_ins:Shipped"')

    status, log, err = submit(
        *(cluster, "--include", PLUG_INS, "--", "enroll", photos, f"{s3}/gallery"),
        *("--config", tmp_path / "my.toml", "--rejects", f"{s3}/rejects.csv"),
        cwd=photos,
    )
    assert status == 3, log + err
    assert err.startswith("Following job") and err.count("\n") == 1, err
    assert b"broken.png" in read_bytes(f"{s3}/rejects.csv") and "broken.png" in log
    jobs = cluster.get("/api/jobs/")
    (job,) = (each for each in jobs.json() if (each["submission_id"] or "?") in err)
    assert job["status"] == "SUCCEEDED"
    assert all(secret not in jobs.text + log for secret in (SECRET, cluster.env["RAY_AUTH_TOKEN"]))
    shipped = {path.name for path in cluster.folder.glob("ray/*/*/working_dir_files/*/*")}
    assert shipped - {"__pycache__"} == {"morf_dist", "my.toml", "plug_ins.py"}

    status, job, err = submit(
        *(cluster, "--include", PLUG_INS, "--detach", "--", "identify", f"{s3}/gallery"),
        *(faces.probes, "--shards", 2, "--out", f"{s3}/results.jsonl"),
    )
    assert status == 0, err
    status, log, err = submit(cluster, "--attach", job.strip())
    assert status == 0, log + err
    assert read_bytes(f"{s3}/results.jsonl").decode() == "".join(map(json_line, faces.results))


def test_a_job_can_be_stopped(cluster, tmp_path):
    _, job, _ = submit(cluster, "--detach", "--", "synth", 10**6, tmp_path)
    assert submit(cluster, "--stop", job.strip())[::2] == (0, f"Job {job.strip()}: stopped.\n")
    status, _, err = submit(cluster, "--attach", job.strip())
    assert status == 1 and "was stopped" in err


def test_a_node_that_cannot_reach_the_gallery_is_reported_before_work(cluster, faces, s3):
    with cluster.third_node(AWS_ACCESS_KEY_ID=""):
        status, log, _ = submit(cluster, "--", "enroll", faces.photos, f"{s3}/gallery")
    assert status == 1 and log.count(f"cannot reach {s3}/gallery: no credentials") == 1, log
    assert s3_client().list_objects_v2(Bucket=s3.removeprefix("s3://"))["KeyCount"] == 0


def test_a_wrong_token_is_refused(cluster):
    status, _, err = submit(cluster, "--attach", "morf-0", env={"RAY_AUTH_TOKEN": "wrong"})
    assert status == 1 and "needs a valid token" in err and "Traceback" not in err


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "give one of"),
        (["--", "enrol"], 2, "give a morf command"),
        (["--", "enroll", "/photos"], 2, "GALLERY"),
        (["--", "enroll", "/photos", "gallery"], 2, "'gallery' would be inside the job's own"),
        (["--", "train", "/photos", "m.npz"], 2, "'m.npz' would be inside the job's own"),
        (["--", "serve", "/gallery"], 2, "may print its token"),
        (["--", "identify", "/gallery", "rtsp://me:secret@127.0.0.1/a"], 2, "holds a password"),
        (["--address", "127.0.0.1:1", "--stop", "x"], 2, "URL of Ray's dashboard"),
        (["--", "list", "/gallery"], 1, "no Ray dashboard answers"),
    ],
)
def test_mistakes_get_a_clear_error(words, status, message):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {
            "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "RAY_AUTH_TOKEN": "any",
        }
        result = CliRunner().invoke(app, ["submit", *words], env=env)
    assert result.exit_code == status and message in result.output, result.output


def test_photos_and_hidden_files_are_never_shipped(faces, tmp_path):
    from morf_dist.execution.ray.jobs import copy_for_shipping

    package = shutil.copytree(faces.photos, tmp_path / "package")
    next(package.iterdir()).rename(package / "photo_without_extension")
    (package / ".env").write_text(SECRET)
    (package / "code.py").write_text("")
    (tmp_path / "job").mkdir()
    copy_for_shipping(package, tmp_path / "job")
    assert [path.name for path in tmp_path.glob("job/package/*")] == ["code.py"]
    with pytest.raises(UsageError, match="never shipped"):
        copy_for_shipping(package / "photo_without_extension", tmp_path / "job")
