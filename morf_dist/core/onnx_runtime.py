"""Networks on ONNX Runtime."""

from typing import Any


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
