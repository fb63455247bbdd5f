"""`morf serve`: a gallery behind HTTP and a web page."""

import os
import signal
import time
from contextlib import suppress
from typing import Annotated

from typer import Option

from morf_dist.cli import network_options, options
from morf_dist.cli.reporting import say


def serve(
    gallery: options.Gallery,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 is every interface.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    matcher: options.Matcher = None,
    network: network_options.Network = None,
    channels: network_options.Channels = None,
    pixels: network_options.Pixels = None,
    exhaustive: options.Exhaustive = False,
    shards: options.Shards = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Serve a gallery, which may be new, over HTTP and as a web page.

    Clients give the token in MORF_TOKEN, which is made and shown if it is not set. The one in
    MORF_SEARCH_TOKEN may only identify and verify.
    """
    import secrets

    from morf_dist.core.storage import anchored
    from morf_dist.networks.catalogue import NAMES
    from morf_dist.service.backend import Settings
    from morf_dist.service.hosting import hosted
    from morf_dist.service.tokens import FULL_VARIABLE, Tokens

    made = {} if os.environ.get(FULL_VARIABLE) else {FULL_VARIABLE: secrets.token_hex(24)}
    tokens = Tokens.read({**os.environ, **made})
    if network and network not in NAMES:
        network = anchored(network)
    settings = Settings(anchored(gallery), matcher, exhaustive, shards, network, channels, pixels)
    settings.model()  # Here, where a download's terms and a mistake in the network can be seen.
    say("Starting...")
    with hosted(settings, tokens, host, port, cluster) as url, suppress(KeyboardInterrupt):
        # Being told to stop is how a service ends well.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.default_int_handler)
        if not url.startswith(("http://127.", "http://[::1]")):
            say("Other machines can reach this address, and it has no TLS; put a proxy in front.")
        for token in made.values():
            say(f"Token: {token}\nPage:  {url}/#token={token}")
        say(f"Serving {settings.gallery} at {url} until Ctrl-C.")
        while True:
            time.sleep(1)
    say("Stopped.")
