import os
import unicodedata
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morf_dist.core.errors import MorfError, Rejected, UsageError
from morf_dist.core.results import Reject
from morf_dist.core.storage import Unavailable, write_bytes
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.files import File, with_format
from morf_dist.inputs.sources import Entry, VideoFile, list_file, list_source
from morf_dist.inputs.tables import _unmarked, as_text
from tests.s3 import s3_client

IMAGE = encode(np.arange(64, dtype=np.uint8).reshape(8, 8))
DECOMPOSED = unicodedata.normalize("NFD", "José")


def make(root, *names, data=IMAGE):
    for name in names:
        write_bytes(f"{root}/{name}", data)
    return root


def labels(source, **options):
    """Each entry's subject, or the reason that it was rejected."""
    entries = list_source(source, labelled=True, **options)
    return [e.subject if isinstance(e, Entry) else f"rejected: {e.reason}" for e in entries]


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("s3")


def test_a_folder_names_people_by_subfolder_or_file(root):
    make(root, "007.JPG", "Ann/2024/trip/IMG_0001.jpg", "Ann/no-extension", "J. Doe, Jr..png")
    make(root, f"{DECOMPOSED}/a b.HEIC", "张伟 #1 100%.webp")
    assert labels(root) == ["007", "Ann", "Ann", "J. Doe, Jr.", "José", "张伟 #1 100%"]
    assert {entry.read() for entry in list_source(root, labelled=True)} == {IMAGE}


def test_clutter_is_passed_over(root):
    make(root, "ann/1.jpg", "ann/._1.jpg", "ann/2.pgm.bad", "ann/3.jpg.part", ".trash/x.jpg")
    make(root, "ann/@eaDir/1.jpg/thumb.jpg", "__MACOSX/ann/1.jpg")
    make(root, ".DS_Store", "ann/Thumbs.db", "ann/WS_FTP.LOG", "notes.txt", data=b"not a photo" * 9)
    make(root, "gallery/segments/1/crops/c/0/0/0", data=b"BM" * 99)
    make(root, "ann/_SUCCESS", data=b"")
    assert labels(root) == ["ann"]


def test_bins_and_snapshots_are_not_people_and_are_mentioned(root, caplog):
    bins = ["#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot", "$Recycle.Bin", "~snapshot"]
    make(root, "#1 fan/1.jpg", "@ann/1.jpg", *(f"{name}/bo/{n}.jpg" for name in bins for n in "12"))
    make(root, "@ann/2.jpg.part", "@ann/._1.jpg", "@ann/@eaDir/1.jpg")
    assert labels(root) == ["#1 fan", "@ann"]
    [message] = caplog.messages
    assert "/#recycle'" in message
    assert "and 4 more" in message


def test_no_photo_or_video_goes_unmentioned(root):
    make(root, "a/1.jxl", "a/2.psd", "a/3.mp4", "a/4.jpg.1")
    make(root, "a/5", data=b"\0\0\0\x0cJXL \r\n\x87\n")
    make(root, "a/6.MOD", data=b"\0\0\x01\xba" + bytes(20))
    make(root, "a/go.mod", "a/BMW.txt", data=b"BMW module example.com/faces\n")
    make(root, "a/song.m4a", data=b"\0\0\0\x18ftypM4A " + bytes(20))
    causes = ["JPEG XL", "Photoshop", "a video", "a", "JPEG XL", "a video"]
    for label, cause in zip(labels(root), causes, strict=True):
        assert cause in label
    videos = [e.path for e in list_source(root, labelled=False) if isinstance(e, VideoFile)]
    assert videos == [f"{root}/a/3.mp4", f"{root}/a/6.MOD"]


def test_an_odd_key_costs_no_other_photo(s3):
    make(s3, "p/a/1.png", "p/z/1.png")
    bucket = s3.removeprefix("s3://")
    for key, data in {"b//1.png": IMAGE, "b/./2.png": IMAGE, "b/Icon\r": b"", "c//": b""}.items():
        s3_client().put_object(Bucket=bucket, Key=f"p/{key}", Body=data)
    first, *odd, last = labels(f"{s3}/p")
    assert (first, last, len(odd)) == ("a", "z", 2)
    assert all("rename it" in label for label in odd)


def test_an_outage_is_never_a_rejection(s3):
    make(s3, "a.png", "b")
    photo, unnamed = list_source(s3, labelled=False)
    bucket = s3.removeprefix("s3://")
    for key in ("a.png", "b"):
        s3_client().delete_object(Bucket=bucket, Key=key)
    with pytest.raises(Rejected):
        photo.read()
    s3_client().delete_bucket(Bucket=bucket)
    with pytest.raises(Unavailable):
        photo.read()
    with pytest.raises(Unavailable):
        with_format(File(unnamed.path, len(IMAGE)))


def test_a_folder_may_be_deeper_than_pythons_calls(tmp_path):
    folders = list(accumulate("a" * 1200, Path.joinpath, initial=tmp_path))[1:]
    for folder in folders:
        folder.mkdir()
    (photo := folders[-1] / "1.png").write_bytes(IMAGE)
    try:
        assert labels(tmp_path) == ["a"]
    finally:  # pytest's own clean-up is recursive.
        photo.unlink()
        for folder in reversed(folders):
            folder.rmdir()


def test_a_link_to_a_missing_folder_is_mentioned(tmp_path):
    (make(tmp_path, "ann/1.jpg") / "bob").symlink_to("unmounted/bob")
    assert labels(tmp_path) == ["ann", "rejected: the file does not exist"]


def test_a_path_from_windows_is_explained(root):
    rows = [
        "subject,path",
        "a,pics\\ann.jpg",
        "a,C:\\Pics\\Ann.JPG",
        "a,\\\\nas\\Ann.JPG",
        "a,Pics/b.jpg",
    ]
    make(make(root, "Pics/Ann.JPG"), "t.csv", data="\n".join(rows).encode())
    case, drive, share, missing = labels(f"{root}/t.csv")
    assert f"{root}/Pics/Ann.JPG differs only in letter case" in case
    assert "Windows" in drive
    assert "Windows" in share
    assert missing == "rejected: the file does not exist"


def test_an_unusable_file_is_rejected_alone(root):
    make(root, "ann/1.jpg", "bob/2.CR2", "cy/1.jpg")
    make(root, "bob/1.jpg", data=b"")
    assert labels(root) == [
        "ann",
        "rejected: the file is empty",
        "rejected: camera RAW files are not read; export it as JPEG",
        "cy",
    ]


def test_the_stamp_follows_the_file_in_every_form_of_source(root):
    make(root, "ann.jpg")
    make(root, "tables/t.csv", data=b"subject,path\nann,../ann.jpg\n")
    sources = [root, f"{root}/", f"{root}/ann.jpg", f"{root}/tables/t.csv"]
    before = [next(list_source(source, labelled=True)) for source in sources]
    assert before == [before[0]] * 4
    make(root, "ann.jpg", data=IMAGE + b"\0")
    assert next(list_source(root, labelled=True)).stamp != before[0].stamp


def test_a_missing_or_empty_source_fails_at_once(root):
    with pytest.raises(MorfError, match="nowhere"):
        list_source(f"{root}/nowhere", labelled=True)
    with pytest.raises(MorfError, match="no photos"):
        list_source(root, labelled=False)


@pytest.mark.parametrize(
    "name",
    [
        *("IMG_1234", "IMG_E1234 (1)", "DSC01234", "_DSC0042", "P1010001", "image (2)"),
        *("PXL_20240101_120000123", "20240101_120000", "IMG-20240101-WA0001"),
        *("Screenshot 2024-01-01 at 10.00.00", "WhatsApp Image 2024-01-01 at 10.00.00"),
    ],
)
def test_camera_names_are_not_people(tmp_path, name):
    make(tmp_path, f"{name}.jpg")
    assert "--subject" in labels(tmp_path)[0]
    assert labels(tmp_path, subject="Ann") == ["Ann"]
    assert isinstance(next(list_source(tmp_path, labelled=False)), Entry)


def test_names_that_only_resemble_a_cameras(tmp_path):
    names = ["1234567", "Imogen", "P0012", "Win Butler", "emp_0042"]
    assert labels(make(tmp_path, *(f"{name}.jpg" for name in names))) == names


def test_odd_things_on_a_disk(tmp_path):
    make(tmp_path, "ann/1.jpg", os.fsdecode(b"caf\xe9/1.jpg"), "huge.tif")
    (tmp_path / "ann/loop").symlink_to(tmp_path)
    (tmp_path / "bob.jpg").symlink_to("gone.jpg")
    os.mkfifo(tmp_path / "fifo.jpg")
    os.truncate(tmp_path / "huge.tif", 2 << 30)
    causes = ["ann", "does not exist", "not valid Unicode", "not a regular file", "1 GiB"]
    for label, cause in zip(labels(tmp_path), causes, strict=True):
        assert cause in label


def test_a_probe_keeps_its_spelling_and_reads_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, "probes/a.jpg"))
    [probe] = list_source("probes", labelled=False)
    monkeypatch.chdir("/")
    assert (probe.path, probe.read()) == ("probes/a.jpg", IMAGE)
    (tmp_path / "probes/a.jpg").unlink()
    with pytest.raises(Rejected, match="does not exist"):
        probe.read()
    assert list_file("gone.jpg") == Reject("gone.jpg", "the file does not exist")


TABLES = {
    "plain": 'subject,path,azimuth\n007,p/a.jpg,-2.5\n"José, Jr",p/José.jpg,0\n',
    "excel": '\ufeffSubject,Path,Azimuth\r\n007,p\\a.jpg,-2.5\r\n"José, Jr",p\\José.jpg,0\r\n,,',
    "semicolons": "sep=;\nsubject;path;azimuth\n007;p/a.jpg;-2,5\nJosé, Jr;p/José.jpg;0\n",
    "tabs": "azimuth\tpath\tsubject\r-2.5\tp/a.jpg\t007\r0\tp/José.jpg\tJosé, Jr",
    "titled": 'Staff,,,\n\nsubject,path,azimuth,\n007,p/a.jpg,-2.5,\n\n"José, Jr",p/José.jpg,0,\n',
    "typed": f'subject, path ,azimuth\n007 , ./p/a.jpg, -2.5°\n"{DECOMPOSED}, Jr", "p/José.jpg", 0',
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_as_spreadsheets_save_them(tmp_path, form):
    make(tmp_path, "p/a.jpg", f"p/{DECOMPOSED}.jpg")
    make(tmp_path, "T.CSV", data=TABLES[form].encode())
    entries = list_source(tmp_path / "T.CSV", labelled=True)
    assert [(e.subject, Path(e.path), e.columns) for e in entries] == [
        ("007", tmp_path / "p/a.jpg", {"azimuth": "-2.5"}),
        ("José, Jr", tmp_path / f"p/{DECOMPOSED}.jpg", {"azimuth": "0"}),
    ]


def test_a_parquet_table(tmp_path):
    table = pa.table({"Subject": [7.0, None], "path": ["a.jpg"] * 2, "Light Set": [1, 2]})
    pq.write_table(table, make(tmp_path, "a.jpg") / "t.parquet")
    named, unnamed = list_source(tmp_path / "t.parquet", labelled=True)
    assert (named.subject, named.columns) == ("7", {"light_set": "1"})
    assert unnamed.reason == "row 2 has no subject"


def test_a_bad_row_is_rejected_alone(tmp_path):
    rows = b"subject,path\nann,gone.jpg\nbob,\nDoe, Jo,a.jpg\ncy,http://localhost/a.jpg\ndi,a.jpg\n"
    make(make(tmp_path, "a.jpg"), "t.csv", data=rows)
    causes = ["does not exist", "path is empty", "more cells", "neither a path", "di"]
    for label, cause in zip(labels(tmp_path / "t.csv"), causes, strict=True):
        assert cause in label


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("t.csv", b"name,path\nann,a.jpg\n", "no 'subject' column; its header holds: name, path"),
        ("t.csv", b"", "no 'path' column"),
        ("t.csv", b"subject,path,Subject\n", "two columns"),
        ("t.csv", "subject,path\nJosé,a.jpg".encode("cp1252"), "CSV UTF-8"),
        ("t.csv", "subject,path\n".encode("utf-16-le"), "CSV UTF-8"),
        ("t.csv", b'subject,path,note\nann,a.jpg,"tall\nbob,b.jpg,\n', "row 2: a quote"),
        ("t.xlsx", b"PK", "CSV UTF-8"),
        ("t.parquet", b"subject,path", "not a Parquet file"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, name, data, cause):
    with pytest.raises(MorfError, match=cause):
        labels(make(tmp_path, name, data=data) / name)


def test_a_subject_never_overrides_a_tables_names(tmp_path):
    make(make(tmp_path, "a.jpg"), "t.csv", data=b"subject,path\nann,a.jpg\n")
    with pytest.raises(UsageError, match="names 'ann'"):
        labels(tmp_path / "t.csv", subject="bob")


@given(st.text("'=+-@ a1", max_size=5))
def test_a_cell_made_safe_reads_back_as_it_was(cell):
    assert not as_text(cell).lstrip().startswith(tuple("=+-@"))
    assert _unmarked(as_text(cell)) == cell


def test_yale_b_as_distributed(real_faces):
    found = labels(real_faces / "yale_b")
    assert (len(found), len(set(found))) == (2414 + 38, 38)
