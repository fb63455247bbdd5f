"""The folder of annotated copies. No file in it is ever replaced."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.results import Result
from morf_dist.core.storage import (
    AlreadyExists,
    Location,
    absolute,
    explained,
    make_folder,
    write_bytes,
)
from morf_dist.inputs.decoding import decode, encode
from morf_dist.inputs.formats import format_by_name, suffix
from morf_dist.inputs.sources import Entry
from morf_dist.inputs.video import Video, is_feed
from morf_dist.search.annotation.drawing import Label, labelled

_FORMATS = {"jpg": "JPEG", "jpeg": "JPEG", "png": "PNG"}
# File systems allow a name 255 bytes.
_LONGEST_STEM = 200

_log = logging.getLogger(__name__)


class Annotator:
    def __init__(self, folder: Location, source: object = None, gallery: Location = "") -> None:
        """If `source` is the probes' folder, the copies keep their places below it."""
        if not os.fspath(folder) or "://" in os.fspath(folder):
            raise UsageError(f"annotated copies go to a local folder, not {os.fspath(folder)!r}")
        self._folder = Path(absolute(folder))
        self._source = ""
        if isinstance(source, str | os.PathLike) and not is_feed(os.fspath(source)):
            self._source = os.path.expanduser(source)  # noqa: PTH111 (as probes spell it)
        for what, other in ("the probes' folder", self._source), ("the gallery", gallery):
            if other and self._folder.is_relative_to(absolute(other)):
                raise UsageError(f"{os.fspath(folder)} is in {what}; annotate into another folder")
        with explained("write", folder):
            make_folder(self._folder)
        if not self._folder.is_dir():
            raise UsageError(f"{os.fspath(folder)} is a file; annotated copies go to a folder")
        self._written: set[str] = set()
        self._numbers: dict[Path, Iterator[int]] = {}

    def photo(self, entry: Entry, results: Sequence[Result]) -> None:
        """Writes a copy of the photo, unless `results` hold no face."""
        labels = [(result.box, result.subject) for result in results if result.box]
        if not labels or self._is_own(entry.path):
            return
        try:
            image = decode(entry.read())
        except Rejected as error:
            _log.warning("Cannot annotate %s: %s.", entry.path, error)
            return
        ending = suffix(entry.path) if suffix(entry.path) in _FORMATS else "jpg"
        data = encode(labelled(image, labels), _FORMATS[ending])
        for path in self._places(entry.path, ending):
            with suppress(AlreadyExists):
                write_bytes(path, data, exclusive=True)
                return

    @contextmanager
    def video(self, video: Video) -> Iterator[Callable[[Array, Sequence[Label], float], None]]:
        """A function that adds a frame, with its labels and time. The first starts the file."""
        from morf_dist.search.annotation.recording import Recording

        stack, recording, is_own = ExitStack(), None, self._is_own(video.name)

        def add(image: Array, labels: Sequence[Label], time: float) -> None:
            nonlocal recording
            if is_own:
                return
            with explained("write into", self._folder):
                if not recording:
                    file = stack.enter_context(os.fdopen(self._new_file(video.name, "mp4"), "wb"))
                    recording = stack.enter_context(closing(Recording(file)))
                recording.add(labelled(image, labels), time)

        try:
            yield add
        finally:
            with explained("write into", self._folder):
                stack.close()

    def _is_own(self, probe: str) -> bool:
        """A watched folder may show a copy as a new probe, and copying that would never end."""
        return "://" not in probe and absolute(probe) in self._written

    def _new_file(self, probe: str, ending: str) -> int:
        places = self._places(probe, ending)
        while True:
            make_folder((path := next(places)).parent)
            with suppress(FileExistsError):
                return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)

    def _places(self, probe: str, ending: str) -> Iterator[Path]:
        """a.jpg, then a-2.jpg and so on."""
        *folders, name = self._parts(probe)
        stem = name.rpartition(".")[0] if format_by_name(name) else name
        stem = stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
        first = self._folder.joinpath(*folders, f"{stem}.{ending}")
        for number in self._numbers.setdefault(first, count(1)):
            path = first.with_stem(f"{stem}-{number}") if number > 1 else first
            if str(path) not in self._written:
                self._written.add(str(path))
                yield path

    def _parts(self, probe: str) -> Sequence[str]:
        """The path below the source, or else the probe's own name."""
        if is_feed(probe) or probe.startswith("<"):
            return [re.sub(r"\W+", "-", probe).strip("-")]
        path = PurePath(probe)
        if self._source and path.parent.is_relative_to(self._source):
            below = path.relative_to(self._source).parts
            if ".." not in below:
                return below
        return [path.name]
