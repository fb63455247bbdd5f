"""No output replaces an input, and files that hold names are private."""

import os
import stat
from pathlib import Path

import pytest

from tests.cli.conftest import morf, name

PROBE, PHOTO = f"probes/{name(0)}.png", f"photos/{name(0)}.png"


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("identify gallery probes --out", PROBE),
        ("identify gallery probes --rejects", PROBE),
        ("identify gallery t.csv --out", "t.csv"),
        ("identify gallery t.csv --out", PROBE),
        ("identify gallery t.csv --out", "cut.jpg"),
        ("identify gallery - --out", PROBE),
        ("identify gallery probes --out", "gallery/zarr.json"),
        ("identify gallery probes --config c.toml --out", "c.toml"),
        ("identify gallery probes --rejects old.csv --out", "old.csv"),
        (f"verify gallery {name(0)} {PROBE} --out", PROBE),
        ("calibrate gallery probes --rejects", "gallery/zarr.json"),
        ("enroll photos gallery --rejects", PHOTO),
        ("enroll photos gallery --rejects", "gallery/zarr.json"),
        ("enroll photos new --model m.npz --rejects", "m.npz"),
        ("enroll photos new --network m.npz --rejects", "m.npz"),
        ("enroll photos gallery --images --rejects", PHOTO),
        ("rebuild gallery new --photos photos --rejects", PHOTO),
        ("evaluate e.toml --rejects", "t.csv"),
        ("export gallery new --probes probes --rejects", PROBE),
        ("train photos --textures probes", PROBE),
    ],
)
def test_an_output_is_never_an_input(here, command, victim, link):
    Path("t.csv").write_text(f"path\n{PROBE}\ncut.jpg\n")
    Path("e.toml").write_text('[photos]\nsource = "t.csv"\n')
    for file in ("c.toml", "m.npz", "old.csv", "cut.jpg"):
        Path(file).write_text("# kept\n")
    before = Path(victim).read_bytes()
    link(victim, "out.csv")
    assert "destroy" in morf(*command.split(), "out.csv", status=2).stderr
    assert Path(victim).read_bytes() == before


def test_relight_never_replaces_its_photo(here):
    assert "destroy" in morf("relight", PHOTO, PHOTO, "--force", status=2).stderr
    options = "--light", "30,0", "--align", "none"
    morf("relight", PHOTO, "relit", *options)
    [relit] = Path("relit").iterdir()
    assert "destroy" in morf("relight", relit, "relit", *options, status=2).stderr


def test_earlier_results_are_replaced_by_private_ones(here):
    old = Path("probes/r.csv")
    old.write_text("old")
    old.chmod(0o644)
    os.link(old, "backup.csv")
    morf("identify", "gallery", "probes", "--out", old, "--rejects", "new.jsonl")
    assert name(0) in old.read_text()
    assert {stat.S_IMODE(Path(file).stat().st_mode) for file in (old, "new.jsonl")} == {0o600}
