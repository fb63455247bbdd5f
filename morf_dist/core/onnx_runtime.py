"""Networks on ONNX Runtime."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import platformdirs

from morf_dist.core.storage import StorageError, Unavailable, read_bytes, write_bytes

# With all 8 bits, sums overflow on processors without VNNI, and machines would disagree.
GREATEST_WEIGHT = 63


def session(graph: bytes) -> Any:
    """On one thread, since there is a worker for each core."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Inputs come in every size, and planning memory for each costs more than it saves.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def cached_graph(name: str, build: Callable[[], bytes]) -> bytes:
    """Building takes longer than a small job. A damaged or read-only cache costs only that."""
    path = platformdirs.user_cache_path("morf_dist") / f"{name}.graph"
    with suppress(StorageError, Unavailable):
        stored = read_bytes(path)
        graph = stored[4:]
        if stored[:4] == _checksum(graph):
            return graph
    graph = build()
    with suppress(StorageError, Unavailable):
        write_bytes(path, _checksum(graph) + graph)
    return graph


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data, 1).to_bytes(4)
