"""Ray's private names stand in one file, and a release without them cannot lose a guard."""

import re
from pathlib import Path

import pytest

import morf_dist
from morf_dist.core.errors import MorfError
from morf_dist.execution.ray import internals

PRIVATE_NAME = re.compile(r"\bray(\.\w+)*\.(_[a-z]|core\b)|from ray[\w.]* import .*\b_")


def test_one_file_has_them_all():
    files = Path(morf_dist.__file__).parent.rglob("*.py")
    found = [file for file in files if PRIVATE_NAME.search(file.read_text(encoding="utf-8"))]
    assert found == [Path(internals.__file__)]


def test_a_missing_guard_is_a_refusal(monkeypatch):
    monkeypatch.delattr("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV")
    with pytest.raises(MorfError, match=r"cannot make Ray 2\.\S+ keep to loopback"):
        internals.driver_settings(loopback=True).__enter__()


def test_a_missing_convenience_is_done_without(monkeypatch):
    from ray._private import ray_constants

    monkeypatch.delattr("ray._private.worker._worker_logs_enabled")
    with internals.driver_settings(loopback=True):
        assert not ray_constants.ENABLE_RAY_CLUSTER
