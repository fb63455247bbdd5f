"""Running the service on this machine: on Ray Serve, or with no cluster in this process."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from morf_dist.core.errors import MorfError
from morf_dist.execution.connect import connect
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.matcher import matcher_class
from morf_dist.service.app import create_app
from morf_dist.service.backend import Backend, Settings
from morf_dist.service.listener import Address, free_address, listening
from morf_dist.service.tokens import Tokens


@contextmanager
def hosted(settings: Settings, tokens: Tokens, host: str, port: int, cluster: str) -> Iterator[str]:
    """The service's URL; it answers for the length of the block. Port 0 takes a free one."""
    # What can be seen to be wrong is told now, and not after Ray has started.
    address = free_address(host, port)
    needs = "read" if Gallery.find(settings.gallery) else "written"
    if settings.matcher:
        matcher_class(settings.matcher)
    if cluster == "none":
        with (
            closing(Backend(settings, InProcess())) as backend,
            listening(create_app(backend, tokens), address),
        ):
            yield address.url
    else:
        with (
            connect(cluster, None, **{needs: settings.gallery}),
            _deployed(settings, tokens, address),
        ):
            yield address.url


@contextmanager
def _deployed(settings: Settings, tokens: Tokens, address: Address) -> Iterator[None]:
    from ray import serve

    from morf_dist.service.deployment import QUIET, application

    logging.getLogger("ray.serve").disabled = True
    status = serve.status()
    if status.proxies or status.applications:
        raise MorfError(
            "Ray Serve already runs on this cluster; add morf_dist.service.deployment:build to "
            "its config, or end it with `serve shutdown`"
        )
    try:
        serve.start(proxy_location="Disabled", logging_config=QUIET)
        try:
            serve.run(application(settings, tokens, address), name="morf", route_prefix=None)
        except RuntimeError as error:
            # The message is the replica's traceback, which ends with the cause.
            cause = str(error).strip().splitlines()[-1].partition(": ")[2]
            raise MorfError(f"the service did not start: {cause or error}") from error
        yield
    finally:
        serve.shutdown()
