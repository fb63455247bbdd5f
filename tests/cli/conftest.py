import json
import shutil

import pytest
from typer.testing import CliRunner

from morf_dist.cli.main import app


def morf(*arguments, status=0):
    """Runs a command in this process, and checks its exit status."""
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def name(person):
    return f"synthetic-{person:07d}"


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Six synthetic people: their photos, their side-lit probes, and a gallery. Read only."""
    root = tmp_path_factory.mktemp("world")
    morf("synth", 6, root / "photos")
    morf("synth", 6, root / "probes", "--light", "-40,10")
    morf("enroll", root / "photos", root / "gallery", "--align", "none")
    return root


@pytest.fixture
def here(world, tmp_path, monkeypatch):
    """A copy of the world, as the working folder."""
    shutil.copytree(world, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
