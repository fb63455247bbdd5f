"""What can be wrong with a gallery."""

from morf_dist.core.errors import MorfError


class NoGallery(MorfError):
    """The location holds no gallery."""


class Damaged(MorfError):
    """A file of the gallery is missing or is not what was written."""


class Replaced(MorfError):
    """The location now holds a backup, another gallery or none. Open it again."""


class UnfinishedErasure(MorfError):
    """What was removed is out of searches, but not all of its bytes could be deleted."""


class SegmentGone(MorfError):
    """A newer version has dropped the segment. Take a new snapshot and read that."""


class UnknownPerson(MorfError):
    """Nobody in the gallery has the name."""


class UnknownPhoto(MorfError):
    """The person has no photo with the id."""


class Conflict(MorfError):
    """What the gallery holds rules the change out, as a name that is taken does a rename."""
