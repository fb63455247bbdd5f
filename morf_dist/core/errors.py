"""Errors whose message is written for the user."""


class MorfError(Exception):
    """The job failed, for the reason in the message."""


class UsageError(MorfError, ValueError):
    """The settings or arguments cannot work."""


class Rejected(MorfError, ValueError):
    """One photo or person cannot be used; the rest of the job goes on."""
