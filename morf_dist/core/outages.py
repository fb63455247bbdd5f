"""Telling an outage from one file's fault, and waiting for it to end."""

import errno
import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# In seconds: the longest outage that is ridden out; how long a server may be silent before the
# request is sent again; and the pauses between tries.
PATIENCE, STALL = 65.0, 15.0
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0

_DISK_OUTAGES = {
    *(errno.EIO, errno.ESTALE, errno.ENODEV, errno.ETIMEDOUT, errno.ESHUTDOWN),
    *(errno.ENOTCONN, errno.ECONNABORTED, errno.ECONNREFUSED, errno.ECONNRESET),
    *(errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETRESET, errno.ENETUNREACH),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
}
_FAILED_REQUEST = re.compile("Error performing|HTTP error: |Failed to read (auth )?token")
_ONE_OBJECTS_FAULT = re.compile(
    "<Code>(NoSuchKey|AccessDenied|InvalidObjectState|KeyTooLong|PreconditionFailed"
    "|EntityTooLarge|XMinioInvalidObjectName)"
)


def is_outage(error: Exception) -> bool:
    """Whether an error of the system or of obstore would have struck any other file too."""
    # obstore gives the server's answer only as text.
    text = str(error)
    if isinstance(error, OSError):
        return error.errno in _DISK_OUTAGES or "<Code>NoSuchBucket<" in text
    return bool(_FAILED_REQUEST.search(text)) and not _ONE_OBJECTS_FAULT.search(text)


def is_broken_connection(error: Exception) -> bool:
    """Whether obstore got no whole answer. It repeats only some such requests by itself."""
    from obstore.exceptions import GenericError

    return isinstance(error, GenericError) and "HTTP error: " in str(error)


def stall_limit(upload_bytes: int = 0) -> float:
    """The seconds of silence that end a try. A server is silent while it receives an upload."""
    # In powers of two, since each limit takes a client of its own.
    return STALL * (1 << (upload_bytes // 2**20).bit_length())


def patiently(
    request: Callable[[], T],
    may_pass: Callable[[Exception], bool] = is_broken_connection,
    upload_bytes: int = 0,
) -> T:
    """Repeats `request` through an outage, while its errors are ones that `may_pass`."""
    # A try that begins just before the outage ends may stall, and must not be the last.
    deadline, pause = time.monotonic() + PATIENCE + stall_limit(upload_bytes), FIRST_PAUSE
    while True:
        try:
            return request()
        except Exception as error:
            if not may_pass(error) or time.monotonic() > deadline:
                raise
        time.sleep(random.uniform(pause / 2, pause))
        pause = min(2 * pause, LONGEST_PAUSE)
