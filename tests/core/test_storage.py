import errno
import os
import stat

import pytest

from morf_dist.core import outages
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.storage import (
    AlreadyExists,
    NotFound,
    StorageError,
    Unavailable,
    explained,
    open_store,
    read_bytes,
    read_chunks,
    write_bytes,
)
from tests.faulty_proxy import in_turn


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


def test_a_missing_bucket_is_no_files_fault(s3):
    with pytest.raises(Unavailable, match="absent"):
        write_bytes("s3://absent/file", b"")
    with pytest.raises(Unavailable, match="absent"):
        read_bytes("s3://absent/file")


@pytest.mark.parametrize(
    ("number", "kind"),
    [(errno.EIO, Unavailable), (errno.ESTALE, Unavailable), (errno.EACCES, StorageError)],
)
def test_a_failing_disk_is_no_files_fault(number, kind):
    with pytest.raises(kind, match=os.strerror(number)), explained("read", "photo.jpg"):
        raise OSError(number, os.strerror(number))


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ("403 InvalidAccessKeyId", Unavailable),
        ("400 ExpiredToken", Unavailable),
        ("403 AccessDenied", StorageError),
        ("403 InvalidObjectState", StorageError),
    ],
)
def test_a_refusal_is_final_and_blames_the_file_only_if_it_should(s3, proxy, answer, kind):
    proxy.plan = in_turn("GET", answer)
    with pytest.raises(kind, match=answer[4:]):
        read_bytes(f"{s3}/file")


@pytest.mark.parametrize("fault", ["503 SlowDown", "hang up", "stall"])
def test_an_outage_is_ridden_out(s3, proxy, monkeypatch, fault):
    if fault == "stall":
        # A stall that outlasts the outage must not be the last try.
        monkeypatch.setattr(outages, "PATIENCE", 1.5)
    faults = [fault] * (1 if fault == "stall" else 20)
    proxy.plan = in_turn("PUT", *faults)
    write_bytes(f"{s3}/file", b"data", exclusive=True)
    proxy.plan = in_turn("GET", *faults)
    assert read_bytes(f"{s3}/file") == b"data"
    assert proxy.faults[fault] == 2 * len(faults)


@pytest.mark.parametrize("fault", ["503 SlowDown", "hang up", "409 ConditionalRequestConflict"])
def test_a_lasting_outage_fails_the_job(s3, proxy, monkeypatch, fault):
    monkeypatch.setattr(outages, "PATIENCE", 0)
    monkeypatch.setattr(outages, "STALL", 0.3)
    proxy.plan = lambda method, path: fault if method == "PUT" else None
    with pytest.raises(Unavailable, match="cannot write"):
        write_bytes(f"{s3}/file", b"data", exclusive=True)


def test_a_download_outlasts_every_timeout_and_resumes(s3, proxy, monkeypatch):
    monkeypatch.setattr(outages, "PATIENCE", 0.5)
    data = os.urandom(2**20)
    write_bytes(f"{s3}/video", data)
    proxy.plan = in_turn("GET", "trickle and break", "break and stall", "break")
    assert b"".join(read_chunks(f"{s3}/video")) == data
    assert proxy.faults.total() == 3


def test_a_download_never_joins_two_versions(s3, proxy):
    write_bytes(f"{s3}/video", bytes(2**20))
    proxy.plan = in_turn("GET", "break")
    chunks = read_chunks(f"{s3}/video")
    next(chunks)
    write_bytes(f"{s3}/video", b"x" * 2**20)
    with pytest.raises(MorfError):
        list(chunks)


def test_an_object_that_is_deleted_during_its_download_is_not_found(s3, proxy):
    write_bytes(f"{s3}/file", bytes(1000))
    proxy.plan = in_turn("GET", "break", "404 NoSuchKey")
    with pytest.raises(NotFound):
        read_bytes(f"{s3}/file")


def test_writes_carry_the_checksum_that_object_lock_needs(s3, proxy):
    write_bytes(f"{s3}/file", b"data")
    assert "x-amz-checksum-sha256" in proxy.last_headers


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
