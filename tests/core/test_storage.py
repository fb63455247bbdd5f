import os
import stat

import pytest

from morf_dist.core.errors import UsageError
from morf_dist.core.storage import (
    AlreadyExists,
    NotFound,
    StorageError,
    open_store,
    read_bytes,
    write_bytes,
)


@pytest.fixture(params=["tmp_path", "s3"])
def folder(request):
    return str(request.getfixturevalue(request.param))


def test_bytes_come_back_as_last_written(folder):
    location = f"{folder}/deep/Zoë, #1 100%.bin"
    write_bytes(location, b"first")
    write_bytes(location, b"second")
    assert read_bytes(location) == b"second"
    assert len(open_store(f"{folder}/deep").list().collect()) == 1


def test_an_exclusive_write_never_replaces(folder):
    write_bytes(f"{folder}/file", b"first", exclusive=True)
    with pytest.raises(AlreadyExists):
        write_bytes(f"{folder}/file", b"second", exclusive=True)
    assert read_bytes(f"{folder}/file") == b"first"


def test_a_missing_file_is_named(folder):
    with pytest.raises(NotFound, match=f"{folder}/absent"):
        read_bytes(f"{folder}/absent")


def test_a_missing_bucket_is_named(s3):
    with pytest.raises(StorageError, match="absent"):
        write_bytes("s3://absent/file", b"")


def test_files_and_new_folders_are_private(tmp_path):
    write_bytes(tmp_path / "a/b/file", b"")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"a": 0o700, "b": 0o700, "file": 0o600}


def test_a_pipe_is_used_and_not_replaced():
    out, into = os.pipe()
    write_bytes(f"/dev/fd/{into}", b"through")
    os.close(into)
    assert read_bytes(f"/dev/fd/{out}") == b"through"
    os.close(out)


def test_without_credentials_no_client_is_made(s3, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(UsageError, match="no credentials"):
        open_store(s3)


def test_other_urls_are_refused():
    with pytest.raises(UsageError, match="neither a path nor"):
        read_bytes("gs://bucket/file")
