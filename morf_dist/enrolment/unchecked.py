"""The new people whom no search for lookalikes has covered, remembered across a killed run.

The commit that adds them marks their segment in the log. A mark holds nothing about anybody.
"""

from collections.abc import Iterable

from morf_dist.gallery.directory import Directory
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Change

_MARK = "unchecked/"


class Unchecked:
    def __init__(self, start: Directory) -> None:
        self.names: dict[str, None] = {}
        """In order of arrival."""
        self._start = start
        keys = (key for key in start.snapshot.settings if key.startswith(_MARK))
        self._left = {key.removeprefix(_MARK) for key in keys}
        self._marked = self._left - start.snapshot.segments.keys()
        # Nothing tells where the people of a segment that was rewritten since have gone.
        self._anyone = bool(self._marked)

    def adopt(self, gallery: Gallery, name: str) -> None:
        """Takes on what another run left unchecked around a person of this run's source."""
        at = self._start.address(name) if self._left else None
        if not at:
            return
        if at.segment in self._left and at.segment not in self._marked:
            self._marked.add(at.segment)
            info = self._start.snapshot.segments[at.segment]
            try:
                names = gallery.roster(info).names
                self.add(names[position] for position in info.live)
            except SegmentGone:
                self._anyone = True
        if self._anyone:
            self.add([name])

    def add(self, names: Iterable[str]) -> None:
        self.names.update(dict.fromkeys(names))

    def marking(self, segment: str) -> Change:
        """What to commit with a segment that holds new people."""
        self._marked.add(segment)
        return Change(settings={_MARK + segment: True})

    def clear(self, gallery: Gallery) -> None:
        """Lifts the marks, once `names` have been checked."""
        keys = {_MARK + segment for segment in self._marked}
        while held := keys.intersection((snapshot := gallery.snapshot()).settings):
            gallery.commit(snapshot, Change(settings=dict.fromkeys(held)))
