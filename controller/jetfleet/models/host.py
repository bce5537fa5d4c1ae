"""Running a graph on the host's CPU, for reference outputs and to check that a rewritten graph means the same."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as status

from jetfleet.cache import Cache
from jetfleet.models.network import Network
from jetfleet.models.npz import Arrays
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.runtimes.exact_int8 import open_exactly
from jetfleet_agent.samples import Samples

SAME_WITHIN = {"fp32": 1e-3, "fp16": 0.02, "int8": 0.05}  # relative error between two computations of one thing
_ONLY_FATAL = 4


class HostFailure(Exception):
    """onnxruntime's complaint, on one line."""


class BeyondHost(HostFailure):
    """Nothing is known to be wrong with the graph, but the host's onnxruntime does not implement all of it."""


class HostSession:
    def __init__(self, network: Network, cache: Cache) -> None:
        if network.foreign_operators:
            raise BeyondHost(f"onnxruntime has no {', '.join(network.foreign_operators)}")
        # Fused integer kernels round in their own ways.
        unfused = {"session.disable_quant_qdq": "1"} if network.precision == "int8" else {}
        self._session, _ = open_exactly(lambda exact: open_session(network, cache, quiet_options(unfused | exact)))
        self._outputs = network.graph.outputs

    def run(self, inputs: Arrays) -> Arrays:
        with _summarised():
            results = self._session.run(self._outputs, inputs)
        for name, result in zip(self._outputs, results, strict=True):
            if not isinstance(result, np.ndarray) or result.dtype.kind not in "biuf":
                raise HostFailure(f"output '{name}' is not a tensor of numbers")
        return dict(zip(self._outputs, results, strict=True))


def quiet_options(entries: dict[str, str]) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    for key, value in (entries | {"session.intra_op.allow_spinning": "0"}).items():
        options.add_session_config_entry(key, value)
    return options


def open_session(network: Network, cache: Cache, options: Any, **keys: Any) -> Any:
    with _summarised():
        return onnxruntime.InferenceSession(
            cache.path(network.graph.onnx), options, providers=["CPUExecutionProvider"], enable_fallback=False, **keys
        )


def batch_of(samples: Samples, inputs: list[Tensor], start: int, size: int) -> Arrays:
    buffers = {each.name: np.empty([size, *each.shape[1:]], each.dtype) for each in inputs}
    samples.fill(start, buffers)
    return buffers


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Infinite if the shapes differ, or the places of values that are not finite."""
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or not np.array_equal(np.isfinite(actual), finite):
        return np.inf
    wanted = expected[finite].astype(np.float64)
    return float(np.linalg.norm(actual[finite] - wanted) / (np.linalg.norm(wanted) or 1))


@contextlib.contextmanager
def _summarised() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base
        beyond = isinstance(error, status.NotImplemented) or re.search("Unsupported model IR|till opset", str(error))
        raise (BeyondHost if beyond else HostFailure)(_summary(str(error))) from None


def _summary(complaint: str) -> str:
    """Without status codes, the cache's path, and places and signatures in onnxruntime's source."""
    noise = (
        r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:|Non-zero status code returned while running "
        r"|\S+\.(?:cc|h):\d+ .*?\)(?: const)? (?:.*? was false\. )?"
    )
    return " ".join(re.sub(noise, "", complaint).split())[:400].rstrip(".")
