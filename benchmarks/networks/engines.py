"""What runs in an engine's process."""

import importlib
import math
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..engines import onnxruntime_session, openvino_call
from ..processes import median_seconds

_ROUND_SECONDS = 0.15

_current: dict[str, Any] = {}


def plain_result(path: Path, x: np.ndarray) -> np.ndarray:
    """By ONNX Runtime with no fusion, which keeps quantised models in float, where nothing saturates."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    return np.asarray(session.run(None, {session.get_inputs()[0].name: x})[0])


def prepare(engine: str, path: Path, x: np.ndarray) -> np.ndarray:
    _current.clear()
    run: Callable[[], Any]
    if engine == "ours":
        import selector_onnx

        model = _current["model"] = selector_onnx.load(path)
        inputs = dict.fromkeys(model.inputs, x)
        run = lambda: next(iter(model.run(inputs).values()))  # noqa: E731
    elif engine == "ONNX Runtime":
        session = onnxruntime_session(path, batch=len(x))
        inputs = {session.get_inputs()[0].name: x}
        run = lambda: session.run(None, inputs)[0]  # noqa: E731
    else:
        try:
            run = openvino_call(path, x)
            run()
        except RuntimeError:  # it lacks something of the model, so the other peer counts
            return np.empty(0)
    _current["run"] = run
    return np.array(run())


def time_round() -> float:
    return median_seconds(_current["run"], _ROUND_SECONDS) if "run" in _current else math.inf


def import_seconds(module: str) -> float:
    """In a new process, and so with NumPy's."""
    code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def start_up(engine: str, path: Path, x: np.ndarray) -> tuple[int, int, float]:
    """The process's peak memory, the packed weights, and the seconds from after the imports to a first result."""
    importlib.import_module("selector_onnx" if engine == "ours" else "onnxruntime")
    start = time.perf_counter()
    prepare(engine, path, x)
    seconds = time.perf_counter() - start
    time_round()
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) << 10, _current["model"].packed_bytes if "model" in _current else 0, seconds
