"""How much the service takes on, and for how long. docs/service.md lists these."""

MIB = 1 << 20

BODY_BYTES = 64 * MIB
BODY_IMAGES = 256

REQUESTS = 256
"""Being worked on. One that is still uploading counts only by its bytes."""
REQUEST_BYTES = 1024 * MIB
"""Received so far, of all the bodies in progress together."""
WAITING_IMAGES_PER_CORE = 256

STREAMS = 64
UNANSWERED_IMAGES = 128
UNANSWERED_BYTES = 128 * MIB

SEARCH_TOKEN_TOP_K = 10
"""With more candidates in each result, a few searches would list the gallery."""

LARGE_PIXELS, HUGE_PIXELS = 16_000_000, 64_000_000
"""A probe over either size waits in that size's own queue."""

UPLOAD_BYTES_PER_SECOND = 4096
UPLOAD_LAG_SECONDS = 60
"""How far an upload may fall behind that pace, and so how long it may be silent."""
REQUEST_SECONDS = 600
"""From a request's headers, or a stream's image, to the answer."""
IDLE_CONNECTION_SECONDS = 90
"""Until the next request's headers are complete. Load balancers wait less, and must close first."""
IDLE_STREAM_SECONDS = 300
