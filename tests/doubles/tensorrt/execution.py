import hashlib
import json
import os
import pickle
import sys
import time

import pycuda

from tensorrt.building import engine_type
from tensorrt.common import (
    NUMPY_TYPES,
    SETTINGS,
    STATE,
    Dims,
    ProfilingVerbosity,
    Strict,
    TensorIOMode,
    log,
    note,
    since,
)
from tensorrt.onnx_file import Model

_FORMATS = {
    "fp32": ("Row major linear FP32", "Float"),
    "fp16": ("Channel major FP16 format where channel % 8 == 0", "Half"),
    "int8": ("Thirty-two wide channel vectorized row major Int8 format", "Int8"),
}
_KINDS = {"Conv": "CaskConvolution", "Cast": "Reformat", "QuantizeLinear": "Reformat", "Flatten": "NoOp"}


class Runtime(Strict):
    if since(8):
        DLA_core = -1

    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, content):
        assert STATE.get("plugins"), "init_libnvinfer_plugins comes first"
        content = bytes(content)
        plan = pickle.loads(content[32:]) if hashlib.sha256(content[32:]).digest() == content[:32] else {}
        built_for = (plan.get("version"), plan.get("platform"))
        if built_for != (SETTINGS["version"], SETTINGS.get("platform")) or SETTINGS.get("loads_nothing"):
            log("ERROR", "1: Serialization assertion failed. The engine plan file is not compatible with this platform")
            return None
        note("load", dla=None if plan["dla"] is None else getattr(self, "DLA_core", 0))
        return _Engine(plan)


class _Engine(Strict):
    def __init__(self, plan):
        if getattr(pycuda, "IS_DOUBLE", False):
            from tensorrt.cpu_kernels import Kernels
        else:
            from tensorrt.gpu_kernels import Kernels
        model = Model(plan["content"])
        self._plan, self._contexts = plan, 0
        self._inputs = [value.name for value in model.inputs]
        self._types = {value.name: engine_type(value.dtype) for value in model.inputs + model.outputs}
        self._names = sorted(self._types)  # not the model's order
        self._kernels = Kernels(plan, model, {name: NUMPY_TYPES[each.name] for name, each in self._types.items()})

    def __del__(self, is_finalizing=sys.is_finalizing):
        if not is_finalizing() and getattr(pycuda, "IS_DOUBLE", False) and not pycuda.driver.contexts:
            os.abort()  # its CUDA context is gone

    def create_execution_context(self):
        self._contexts += 1
        return _Context(self, has_profile=self._contexts == 1 or since(10) or not self._plan["dynamic"])

    if since(8, 2):

        def create_engine_inspector(self):
            return _Inspector(self._plan)

    if not since(10):
        num_bindings = property(lambda self: len(self._names))

        def get_binding_name(self, index):
            return self._names[index]

        def get_binding_index(self, name):
            return self._names.index(name) if name in self._names else -1

        def binding_is_input(self, index):
            return self._names[index] in self._inputs

        def get_binding_dtype(self, index):
            return self._types[self._names[index]]

    if since(8, 5):
        num_io_tensors = property(lambda self: len(self._names))

        def get_tensor_name(self, index):
            return self._names[index]

        def get_tensor_mode(self, name):
            return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

        def get_tensor_dtype(self, name):
            return self._types[name]


class _Inspector(Strict):
    execution_context = None

    def __init__(self, plan):
        self._plan = plan

    def get_engine_information(self, form):
        def described(layer):
            both, dtype = _FORMATS[layer["precision"]]
            if self._plan["dynamic"] and (self.execution_context is None or self.execution_context._unshaped):
                both = dtype = "N/A due to dynamic shapes"
            tensor = {"Format": "Linear", "Datatype": dtype} if since(11) else {"Format/Datatype": both}
            kind = _KINDS.get(layer["operator"], layer["operator"])
            return {"Name": layer["name"], "LayerType": kind, "Inputs": [tensor], "Outputs": [tensor]}

        layers = [described(layer) if self._plan["detailed"] else layer["name"] for layer in self._plan["layers"]]
        return json.dumps({"Layers": layers})


class _Context(Strict):
    profiler = None
    if since(8, 5):
        nvtx_verbosity = None  # the engine's own

    def __init__(self, engine, has_profile):
        self._engine, self._has_profile = engine, has_profile
        self._unshaped = set(engine._plan["dynamic"])
        self._addresses, self._allocators = {}, {}

    def _set_shape(self, name, shape):
        if not self._has_profile or tuple(shape) != tuple(self._engine._plan["shapes"][name]):
            log("ERROR", f"3: Parameter check failed: '{name}' is outside this context's optimization profile")
            return False
        self._unshaped.discard(name)
        return True

    def _shape(self, name):
        shape = self._engine._plan["shapes"].get(name) or self._engine._kernels.shapes[name]
        return Dims((-1, *shape[1:]) if self._unshaped else shape)

    def _enqueue(self, addresses, stream):
        if self._unshaped or set(addresses) != set(self._engine._names):
            log("ERROR", "3: Parameter check failed: not every input has a shape, or not every tensor an address")
            return False
        return self._engine._kernels.enqueue(dict(addresses), dict(self._allocators), stream)

    def execute_v2(self, addresses):
        stream = pycuda.driver.Stream()
        started = time.monotonic()
        succeeded = self._enqueue(dict(zip(self._engine._names, addresses)), stream.handle)
        stream.synchronize()
        layers, elapsed_ms = self._engine._plan["layers"], (time.monotonic() - started) * 1000
        for layer in layers if self.profiler and self.profiler.initialised else []:
            self.profiler.report_layer_time(layer["name"], elapsed_ms / len(layers))
        return succeeded

    if not since(10):

        def set_binding_shape(self, index, shape):
            return self._set_shape(self._engine._names[index], shape)

        def get_binding_shape(self, index):
            return self._shape(self._engine._names[index])

        def execute_async_v2(self, addresses, stream_handle):
            return self._enqueue(dict(zip(self._engine._names, addresses)), stream_handle)

    if since(8, 5):
        set_input_shape, get_tensor_shape = _set_shape, _shape

        def set_tensor_address(self, name, address):
            self._addresses[name] = address
            return address % 256 == 0

        def set_output_allocator(self, name, allocator):
            assert allocator.initialised
            self._allocators[name] = allocator
            return True

        def execute_async_v3(self, stream_handle):
            lowered = self.nvtx_verbosity in (ProfilingVerbosity.LAYER_NAMES_ONLY, ProfilingVerbosity.NONE)
            assert lowered or not self._engine._plan["detailed"], "detailed markers slow every enqueue"
            return self._enqueue(self._addresses, stream_handle)
