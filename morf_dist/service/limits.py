"""How much the service takes on. docs/service.md lists these."""

MIB = 1 << 20

BODY_BYTES = 64 * MIB
BODY_IMAGES = 256
SECONDS_OF_SILENCE = 60
"""After which an upload that has stalled gives up its place."""

REQUESTS = 256
REQUEST_BYTES = 1024 * MIB
"""Of all the bodies in progress together."""
WAITING_IMAGES_PER_CORE = 256

STREAMS = 64
UNANSWERED_IMAGES = 128
UNANSWERED_BYTES = 128 * MIB
