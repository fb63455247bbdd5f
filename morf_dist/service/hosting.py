"""Running the service at an address: on Ray Serve, or with no cluster in this process."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from morf_dist.cluster.connect import connect
from morf_dist.core.errors import MorfError
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.matcher import matcher_class
from morf_dist.pipeline.in_process import InProcess
from morf_dist.service.backend import Backend, Settings
from morf_dist.service.tokens import Tokens


@contextmanager
def hosted(settings: Settings, tokens: Tokens, host: str, port: int, cluster: str) -> Iterator[str]:
    """The service's URL; it answers for the length of the block. Port 0 takes a free one."""
    # What can be seen to be wrong is told now, and not after Ray has started.
    Gallery.find(settings.gallery)
    if settings.matcher:
        matcher_class(settings.matcher)
    with _claim(host, port) as claim:
        host, port = claim.getsockname()[:2]
        with (
            _in_process(settings, tokens, claim)
            if cluster == "none"
            else _on_ray(settings, tokens, host, port, cluster)
        ):
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _claim(host: str, port: int) -> Iterator[socket.socket]:
    """A bound socket. Serve shares a port with any other Serve, so binding alone proves little."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as claim:
        for option in socket.SO_REUSEADDR, socket.SO_REUSEPORT:
            claim.setsockopt(socket.SOL_SOCKET, option, True)
        try:
            claim.bind((host, port))
        except OSError as error:
            raise _cannot_listen(host, port, error.strerror) from error
        with suppress(OSError), socket.create_connection(claim.getsockname()[:2], timeout=1):
            raise _cannot_listen(host, port, "Address already in use")
        yield claim


def _cannot_listen(host: str, port: int, reason: str | None) -> MorfError:
    return MorfError(f"cannot listen on {host}, port {port}: {reason}; see --host and --port")


@contextmanager
def _in_process(settings: Settings, tokens: Tokens, claim: socket.socket) -> Iterator[None]:
    import uvicorn

    from morf_dist.service.app import create_app

    with closing(Backend(settings, InProcess())) as backend:
        config = uvicorn.Config(
            create_app(backend, tokens),
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        claim.listen(config.backlog)
        thread = threading.Thread(target=server.run, args=([claim.dup()],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def _on_ray(
    settings: Settings, tokens: Tokens, host: str, port: int, cluster: str
) -> Iterator[None]:
    with connect(cluster, None, written=settings.gallery):
        from ray import serve

        from morf_dist.service.deployment import QUIET, application

        logging.getLogger("ray.serve").disabled = True
        if serve.status().proxies:
            raise MorfError(
                "Ray Serve already runs on this cluster, at an address of its own; add "
                "morf_dist.service.deployment:build to its config"
            )
        try:
            serve.start("HeadOnly", {"host": host, "port": port}, logging_config=QUIET)
            try:
                serve.run(application(settings, tokens), name="morf")
            except RuntimeError as error:
                # The message is the replica's traceback, which ends with the cause.
                cause = str(error).strip().splitlines()[-1].partition(": ")[2]
                raise MorfError(f"the service did not start: {cause or error}") from error
            yield
        finally:
            serve.shutdown()
