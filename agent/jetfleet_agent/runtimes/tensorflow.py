"""TensorFlow, by itself or with TensorRT inside it. Frozen graphs and sessions are what 1.15 and every 2.x share."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any, Dict, Iterator, List

import numpy

from jetfleet_agent.errors import AgentError, Unsupported
from jetfleet_agent.import_probe import tf_trt_bridge
from jetfleet_agent.records.execution import Engine, LayerTime
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.records.notice import Notice
from jetfleet_agent.runtimes.engine_cache import BuildCache, BuildLog
from jetfleet_agent.runtimes.lane import CallLane, Lane
from jetfleet_agent.runtimes.runtime import LibraryRuntime, Loaded, NoProfile, Runner, per_batch
from jetfleet_agent.store import Store

os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # or fp32 would be rounded to TF32
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # or it would take all of a Jetson's memory
os.environ["TF_TRT_ALLOW_ENGINE_NATIVE_SEGMENT_EXECUTION"] = "0"  # or it would stand in for an engine that fails

import tensorflow
from tensorflow.core.protobuf.config_pb2 import CallableOptions

tf = tensorflow.compat.v1

_ENGINE = "TRTEngineOp"
_NO_ARITHMETIC = {"Const", "Identity", "NoOp", "Placeholder"}


class TensorFlow(LibraryRuntime):
    def __init__(self, store: Store, spec: CaseSpec) -> None:
        super().__init__(store, spec)
        if spec.on_gpu and not tf.config.experimental.list_physical_devices("GPU"):
            raise AgentError("TensorFlow finds no GPU now, and would have used the CPU; see ctl doctor, or pass --cpu")
        assert spec.tensorflow
        self._inputs = [spec.tensorflow.inputs[each.name] for each in spec.inputs]
        self._outputs = spec.tensorflow.outputs

    @contextlib.contextmanager
    def load(self) -> Iterator[Loaded]:
        frozen = self.spec.graph.onnx
        processor = "cuda" if self.spec.on_gpu else "cpu"
        engine = Engine(tensorflow.__version__, processor, frozen.sha256, frozen.size, None, False, [])
        with self._loaded(self._read(self.store.path(frozen)), engine) as loaded:
            yield loaded

    def _read(self, file: Path) -> Any:
        with self._blamed("load"):
            for library in self.plugin_files():
                tf.load_op_library(str(library))
            return tf.GraphDef.FromString(file.read_bytes())

    @contextlib.contextmanager
    def _loaded(self, definition: Any, engine: Engine) -> Iterator[Loaded]:
        graph = tf.Graph()
        with self._blamed("load"), graph.as_default():
            tf.import_graph_def(definition, name="")
        config = tf.ConfigProto(device_count={"GPU": int(self.spec.on_gpu)}, allow_soft_placement=True)
        missing = dict.fromkeys(["precisions", "placement"], "TensorFlow does not describe its layers")
        missing["gpu_ms"] = "TensorFlow gives no GPU time" if self.spec.on_gpu else "it ran on the CPU"
        with tf.Session(graph=graph, config=config) as session:
            lanes = [self._lane(session) for _ in range(self.spec.execution.streams)]
            yield Loaded(
                engine._replace(missing=missing),
                [Runner([lane], lane) for lane in lanes],
                lambda batches, _: self._time_layers(session, lanes[0], batches),
            )

    def _lane(self, session: Any) -> Lane:
        inputs = {tensor.name: numpy.empty(tensor.shape, tensor.dtype) for tensor in self.spec.inputs}
        self.samples.fill(0, inputs)
        options = CallableOptions(feed=self._inputs, fetch=self._outputs.values())
        with self._blamed("run"):
            # What Keras ran its own sessions by: `session.run` checks its arguments anew for every batch.
            call = session._make_callable_from_options(options)

        def compute() -> Dict[str, Any]:
            try:
                return dict(zip(self._outputs, call(*inputs.values())))
            except tf.errors.OpError as error:
                raise _failure("run", error) from error

        compute()  # the first batch tunes kernels, and can take minutes
        return CallLane(inputs, compute)

    def _time_layers(self, session: Any, lane: Lane, batches: int) -> List[LayerTime]:
        if self.spec.on_gpu:
            raise NoProfile("TensorFlow times the launch of a CUDA layer, not its work")
        feeds = dict(zip(self._inputs, lane.inputs.values()))
        options = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE)
        timed: List[LayerTime] = []
        for warm in range(batches + 1):
            metadata = tf.RunMetadata()
            session.run(list(self._outputs.values()), feeds, options, metadata)
            nodes = [node for device in metadata.step_stats.dev_stats for node in device.node_stats if warm]
            timed += [LayerTime(node.node_name, node.all_end_rel_micros / 1000) for node in nodes]
        return per_batch((layer for layer in timed if not layer.name.startswith("_")), batches)

    @contextlib.contextmanager
    def _blamed(self, action: str) -> Iterator[None]:
        try:
            yield
        except (tf.errors.OpError, ValueError, RuntimeError) as error:
            raise _failure(action, error) from error


class TfTrt(TensorFlow):
    """Its engines are built ahead, into the graph. Those that TF-TRT builds as it runs may fail unseen."""

    def __init__(self, store: Store, spec: CaseSpec) -> None:
        super().__init__(store, spec)
        from tensorflow.python.compiler.tensorrt import trt_convert

        self._converter = trt_convert.TrtGraphConverter
        loaded = tf_trt_bridge().get_loaded_tensorrt_version()
        self._cache = BuildCache(self, ["tf-trt", tensorflow.__version__, ".".join(map(str, loaded))])
        self._engine = self._cache.engine(None)

    def is_built(self) -> bool:
        return self._engine.is_intact()

    def build(self) -> None:
        started, definition = time.monotonic(), self._read(self.store.path(self.spec.graph.onnx))
        kept = [tensor.partition(":")[0] for tensor in (*self._inputs, *self._outputs.values())]
        with self._blamed("convert"), tf.Graph().as_default():  # it refuses eager mode
            converted = self._converter(
                *(None, None, None, definition, kept),  # the last was renamed in 2.4
                max_batch_size=self.spec.batch,
                max_workspace_size_bytes=self._cache.workspace_mib << 20,
                precision_mode=self.spec.precision.upper(),
                is_dynamic_op=False,
                use_calibration=False,
            ).convert()
        self._engine.save(converted.SerializeToString(), BuildLog(time.monotonic() - started, 0))

    @contextlib.contextmanager
    def load(self) -> Iterator[Loaded]:
        definition = self._read(self._engine.file)
        operations = [node.op for node in definition.node if node.op not in _NO_ARITHMETIC]
        left = [operation for operation in operations if operation != _ENGINE]
        if left == operations:
            raise Unsupported("TF-TRT gave TensorRT no part of the model, so this would be a TensorFlow result")
        message = (
            f"TF-TRT left {len(left)} operation(s) to TensorFlow, in fp32 ({', '.join(sorted(set(left))[:5])}); "
            "--runtime tensorrt converts the whole model"
        )
        notices = [Notice("partly-converted", message)] if left else []
        # The file is a TensorFlow graph, and no engine that `ctl fetch` could hand over.
        engine = self._engine.describe(tensorflow.__version__)._replace(file=None, notices=notices)
        with self._loaded(definition, engine) as loaded:
            yield loaded


def _failure(action: str, error: Exception) -> AgentError:
    return AgentError(f"TensorFlow {tensorflow.__version__} could not {action} the model: {str(error)[:600]}")
