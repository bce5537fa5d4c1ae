"""ONNX Runtime, on the CPU or through its CUDA provider."""

import contextlib
import functools
import json
import os
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional

import numpy

from jetfleet_agent.errors import AgentError, Unsupported
from jetfleet_agent.files import key_of
from jetfleet_agent.records.blob import blobs_in
from jetfleet_agent.records.execution import Engine, LayerTime
from jetfleet_agent.records.notice import Notice
from jetfleet_agent.runtimes.exact_int8 import open_exactly
from jetfleet_agent.runtimes.lane import CallLane, Lane
from jetfleet_agent.runtimes.runtime import LibraryRuntime, Loaded, NoProfile, Runner, graph_file, per_batch, shares

# Its CUDA provider would round fp32 to TF32, and only recent releases have an option against that.
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"

import onnxruntime

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_PRECISIONS = {"float": "fp32", "float16": "fp16", "int8": "int8", "uint8": "int8"}
_NODE_EVENT = "_kernel_time"
_CONVERSIONS = ("Cast", "QuantizeLinear", "DequantizeLinear", "Memcpy", "Reorder")
_OVERFLOWS = Notice(
    "int8-overflow",
    "on this CPU, which lacks VNNI, onnxruntime lets int8 sums overflow in a model with shared weights; "
    "take its accuracy from another board",
)


class OnnxRuntime(LibraryRuntime):
    @property
    def on_gpu(self) -> bool:
        return not self.spec.execution.cpu and CUDA in onnxruntime.get_available_providers()

    @contextlib.contextmanager
    def load(self) -> Iterator[Loaded]:
        if self.spec.precision == ("int8" if self.on_gpu else "fp16"):
            where = "CUDA" if self.on_gpu else "the CPU"
            raise Unsupported(f"onnxruntime on {where} would compute {self.spec.precision} layers in fp32")
        with graph_file(self.store, self.spec.graph) as model:
            session, exact = open_exactly(functools.partial(self._open, model))
            lanes = [self._lane(session) for _ in range(self.spec.execution.streams)]
            nodes = _nodes_in(self._trace(session, lanes[0], 1))
        engine = self._describe(nodes)._replace(notices=[] if exact else [_OVERFLOWS])
        yield Loaded(engine, [Runner([lane], lane) for lane in lanes], self._time_layers)

    def _open(self, model: Path, entries: Dict[str, str]) -> Any:
        """A session that records its nodes until `_trace` ends."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Left to itself, it pins threads to cores that a power mode has switched off.
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        for key, value in entries.items():
            options.add_session_config_entry(key, value)
        options.enable_profiling = True
        options.profile_file_prefix = str(model.with_name("trace"))
        plugins = self.plugin_files()
        try:
            for library in plugins:
                options.register_custom_ops_library(str(library))
            session = onnxruntime.InferenceSession(str(model), options, providers=[CUDA, CPU] if self.on_gpu else [CPU])
        except Exception as error:
            raise _failure("load", error) from error
        session.disable_fallback()
        if self.on_gpu and CUDA not in session.get_providers():
            raise AgentError(
                "onnxruntime could not start CUDA and would have used the CPU. "
                "Install the onnxruntime-gpu that matches this board's CUDA and cuDNN, or pass --cpu."
            )
        return session

    def _lane(self, session: Any) -> Lane:
        inputs = {tensor.name: numpy.empty(tensor.shape, tensor.dtype) for tensor in self.spec.inputs}
        self.samples.fill(0, inputs)
        names = self.spec.graph.outputs

        def compute() -> Dict[str, Any]:
            try:
                return dict(zip(names, session.run(names, inputs)))
            except Exception as error:  # its errors share no narrower base
                raise _failure("run", error) from error

        return CallLane(inputs, compute)

    def _trace(self, session: Any, lane: Lane, batches: int) -> bytes:
        for _ in range(batches):
            lane.submit()
        return Path(session.end_profiling()).read_bytes()

    def _time_layers(self, batches: int, folder: Path) -> List[LayerTime]:
        with graph_file(self.store, self.spec.graph) as model:
            session, _ = open_exactly(functools.partial(self._open, model))
            trace = self._trace(session, self._lane(session), batches + 1)
        (folder / "onnxruntime.trace.json").write_bytes(trace)
        if self.on_gpu:
            raise NoProfile("onnxruntime times the launch of a CUDA layer, not its work")
        nodes = _nodes_in(trace)
        warm = nodes[len(nodes) // (batches + 1) :]
        return per_batch(map(_layer_time, warm), batches)

    def _describe(self, nodes: List[Dict[str, Any]]) -> Engine:
        layers = [node["args"] for node in nodes if not node["args"]["op_name"].startswith(_CONVERSIONS)]
        precisions = shares(filter(None, map(_precision_of, layers)))
        missing = {"gpu_ms": "onnxruntime gives no GPU time" if self.on_gpu else "it ran on the CPU"}
        if not precisions:
            missing["precisions"] = f"onnxruntime {onnxruntime.__version__} reports no types for this model's layers"
        blobs = list(blobs_in(self.spec.graph))
        return Engine(
            version=onnxruntime.__version__,
            processor="cuda" if self.on_gpu else "cpu",
            sha256=key_of(blobs),
            size_bytes=sum(blob.size for blob in blobs),
            build_s=None,
            cuda_graph=False,
            notices=[],
            precisions=precisions or None,
            placement=shares("gpu" if layer["provider"] == CUDA else "cpu" for layer in layers),
            missing=missing,
        )


def _nodes_in(trace: bytes) -> List[Dict[str, Any]]:
    """An event for each time that a node computed."""
    return [event for event in json.loads(trace) if event["name"].endswith(_NODE_EVENT)]


def _layer_time(node: Dict[str, Any]) -> LayerTime:
    name, details = node["name"][: -len(_NODE_EVENT)], node["args"]
    return LayerTime(name, node["dur"] / 1000, details["op_name"], _precision_of(details))


def _precision_of(layer: Dict[str, Any]) -> Optional[str]:
    types = [name for tensor in layer.get("input_type_shape", []) for name in tensor]
    return next((_PRECISIONS[name] for name in types if name in _PRECISIONS), None)


def _failure(action: str, error: Exception) -> AgentError:
    return AgentError(f"onnxruntime {onnxruntime.__version__} could not {action} the model: {error}")
