"""The files that a table's `path` cells mean, and why one is not found."""

import posixpath
import re
import unicodedata
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from morf_dist.core.storage import StorageError, explained, is_s3, open_store
from morf_dist.inputs.files import File, file_at

_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\[^\\]")
_ROOT = re.compile(r"s3://[^/]+/|/|")


class TablePaths:
    """For a table whose relative paths start from `folder`."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._names_in = lru_cache(maxsize=64)(_names_in)

    def file(self, written: str) -> File:
        """Windows writes backslashes, and macOS may split accents."""
        if "://" in written and not is_s3(written):
            return File(written, problem="neither a path nor an s3:// URL")
        slashed = written.replace("\\", "/")
        spellings = [written, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
        tried = {}
        for spelling in dict.fromkeys([*spellings, slashed]):
            file = tried[spelling] = file_at(self._path(spelling))
            if not file.problem:
                return file
        if _WINDOWS_ROOT.match(written):
            advice = "write it relative to the table, or as this machine knows it"
            return File(written, problem=f"the path is on a Windows drive or share; {advice}")
        file = tried[slashed]
        if (similar := self._in_any_case(file.path)) not in (None, file.path):
            return replace(file, problem=f"{file.problem}; {similar} differs only in letter case")
        return file

    def _path(self, spelling: str) -> str:
        path = spelling if is_s3(spelling) else posixpath.join(self._folder, spelling)
        scheme, mark, rest = path.rpartition("://")
        return scheme + mark + posixpath.normpath(rest)

    def _in_any_case(self, path: str) -> str | None:
        """The path that Windows or macOS would have opened."""
        known = f"{self._folder}/" if self._folder and path.startswith(f"{self._folder}/") else ""
        found = known or _ROOT.findall(path)[0]
        for part in path.removeprefix(found).split("/"):
            names = [part] if part == ".." else self._names_in(found).get(_folded(part))
            if not names:
                return None
            found = posixpath.join(found, part if part in names else names[0])
        return found


def _names_in(folder: str) -> dict[str, list[str]]:
    """By their folded form."""
    try:
        with explained("list", folder):
            if is_s3(folder):
                listed = open_store(folder).list_with_delimiter()
                names = [*listed["common_prefixes"], *(each["path"] for each in listed["objects"])]
            else:
                names = [child.name for child in Path(folder).iterdir()]
    except StorageError:
        return {}
    folded: dict[str, list[str]] = {}
    for name in sorted(names):
        folded.setdefault(_folded(name), []).append(name)
    return folded


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
