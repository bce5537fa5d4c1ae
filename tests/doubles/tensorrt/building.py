import collections
import ctypes
import hashlib
import os
import pickle
import signal
import struct

import numpy
from pycuda import driver

from tensorrt.common import NUMPY_TYPES, SETTINGS, BuilderFlag, DataType, DeviceType, Strict, log, note, since
from tensorrt.onnx_file import Model

_IMPORTED_SINCE = {"NonZero": (8, 5), "LayerNormalization": (8, 6)}
_LAYER_TYPES = {"Constant": "CONSTANT", "Cast": "CAST", "QuantizeLinear": "QUANTIZE", "DequantizeLinear": "DEQUANTIZE"}
_WHOLE_NUMBERS = ("Shape", "NonZero", "ArgMax")
_ON_DLA = SETTINGS.get("dla_operators", ["Conv", "Relu", "MaxPool"])
_LayerType = collections.namedtuple("LayerType", "name")


def engine_type(name):
    return DataType["INT32" if name == "INT64" and not since(10) else name]


class _Tensor(Strict):
    name = dtype = shape = None
    is_shape_tensor = is_network_output = False

    def __init__(self, name, dtype, shape=None):
        self.name, self.dtype, self.shape = name, engine_type(dtype), shape


class _Layer(Strict):
    name = type = None
    num_inputs = num_outputs = 1

    def __init__(self, node):
        self._node = node
        self.name, self.type = node.name, _LayerType(_LAYER_TYPES.get(node.operator, node.operator.upper()))

    def get_input(self, index):
        return _Tensor("", "FLOAT")

    def get_output(self, index):
        return _Tensor(self._node.outputs[index], "INT64" if self._node.operator in _WHOLE_NUMBERS else "FLOAT")

    if not since(11):
        precision = None

        def set_output_type(self, index, dtype):
            assert dtype in (DataType.FLOAT, DataType.HALF)


class _Network(Strict):
    num_inputs = num_layers = 0

    def __init__(self, flags):
        self._explicit_batch = since(10) or flags == 1

    def get_input(self, index):
        return self._inputs[index]

    def get_layer(self, index):
        return self._layers[index]


class OnnxParser(Strict):
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse_from_file(self, path):
        self._error = self._parse(path)
        self.num_errors = int(bool(self._error))
        return not self._error

    def get_error(self, index):
        return self._error

    def _parse(self, path):
        network = self._network
        if not network._explicit_batch:
            return "This version of the ONNX parser only supports networks with an explicit batch dimension"
        with open(path, "rb") as file:
            network._content = file.read()
        network._model = model = Model(network._content)
        for index, node in enumerate(model.nodes):
            if not since(*_IMPORTED_SINCE.get(node.operator, (0,))) or _is_missing_plugin(node.operator):
                log("INFO", f"No importer registered for op: {node.operator}. Attempting to import as plugin.")
                return (
                    f'In node {index} (importFallbackPluginImporter): UNSUPPORTED_NODE: creator && "Plugin not found"'
                )
        network._weights = {}
        for name in model.weight_files:
            if not os.path.exists(os.path.join(os.path.dirname(path), name)):
                return f"Failed to open file: {name}"
            with open(os.path.join(os.path.dirname(path), name), "rb") as file:
                network._weights[name] = file.read()
        network._inputs = [_Tensor(*value) for value in model.inputs]
        network._layers = [_Layer(node) for node in model.nodes]
        network.num_inputs, network.num_layers = len(model.inputs), len(model.nodes)
        return None


def _is_missing_plugin(operator):
    """A plugin is a library in this process that exports the symbol that the settings give for the operator."""
    symbol = SETTINGS.get("plugin_operators", {}).get(operator)
    return symbol is not None and not hasattr(ctypes.CDLL(None), symbol)


class _Profile(Strict):
    def __init__(self):
        self._shapes = {}

    def set_shape(self, name, smallest, usual, largest):
        assert smallest == usual == largest, "the double knows only one shape for an input"
        self._shapes[name] = tuple(usual)


class _TimingCache(Strict):
    def __init__(self, content):
        self._content = bytes(content)

    def serialize(self):
        return memoryview(self._content)


class _Config(Strict):
    default_device_type = DeviceType.GPU
    DLA_core = -1

    def __init__(self):
        self._flags = {BuilderFlag.TF32}
        self._profile = self._calibration_profile = self._timings = self._workspace = None

    def set_flag(self, flag):
        self._flags.add(BuilderFlag(flag))

    def clear_flag(self, flag):
        self._flags.discard(BuilderFlag(flag))

    def add_optimization_profile(self, profile):
        self._profile = profile
        return 0

    if not since(10):
        max_workspace_size = 0
    if since(8, 2):
        profiling_verbosity = 0
    if since(8, 4):

        def set_memory_pool_limit(self, pool, size):
            self._workspace = size

    if since(8):

        def create_timing_cache(self, content):
            return _TimingCache(content)

        def set_timing_cache(self, cache, ignore_mismatch):
            self._timings = cache
            return not cache._content or cache._content.startswith(SETTINGS["version"].encode())

        def get_timing_cache(self):
            return self._timings

    if not since(11):
        int8_calibrator = None

        def set_calibration_profile(self, profile):
            self._calibration_profile = profile
            return True


class _BuildFailed(Exception):
    pass


class Builder(Strict):
    if since(8):
        num_DLA_cores = SETTINGS.get("dla_cores", 0)
    if not since(11):
        platform_has_fast_fp16 = True
        platform_has_fast_int8 = SETTINGS.get("fast_int8", True)

    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags=0):
        return _Network(flags)

    def create_builder_config(self):
        return _Config()

    def create_optimization_profile(self):
        return _Profile()

    if since(8):

        def build_serialized_network(self, network, config):
            return self._plan(network, config)

    if not since(10):

        def build_engine(self, network, config):
            plan = self._plan(network, config)
            return plan and _TimingCache(plan)  # all that a built engine is asked for is `serialize`

    def _plan(self, network, config):
        try:
            return memoryview(_build(network, config, self._logger._informs))
        except _BuildFailed as failure:
            log("ERROR", str(failure))
            log("ERROR", "2: [builder.cpp::buildSerializedNetwork::609] Assertion enginePtr != nullptr failed.")
            return None


def _build(network, config, informs):
    flags = sorted(flag.name for flag in config._flags)
    workspace = config._workspace or getattr(config, "max_workspace_size", None)
    note("build", flags=flags, workspace=workspace, known_timings=bool(config._timings and config._timings._content))
    if SETTINGS.get("kill_builder"):
        os.kill(os.getpid(), signal.SIGKILL)
    if SETTINGS.get("build_error"):
        raise _BuildFailed(SETTINGS["build_error"])
    dynamic = [tensor.name for tensor in network._inputs if -1 in tensor.shape]
    if dynamic and set(dynamic) != set(config._profile._shapes if config._profile else []):
        raise _BuildFailed("4: Network has dynamic or shape inputs, but no optimization profile has been defined.")
    shapes = {
        each.name: config._profile._shapes[each.name] if each.name in dynamic else each.shape
        for each in network._inputs
    }

    quantised = any(layer.type.name == "QUANTIZE" for layer in network._layers)
    if quantised and not since(11) and "INT8" not in flags:
        raise _BuildFailed("4: Int8 precision has been set for a layer, but int8 is not configured in the builder")
    if "INT8" in flags and not quantised:
        if config.int8_calibrator is None or (dynamic and config._calibration_profile is None):
            raise _BuildFailed("4: Calibration failure occurred with no scaling factors detected.")
        _calibrate(config.int8_calibrator, network._inputs, shapes)
    if config._timings:
        config._timings._content = SETTINGS["version"].encode() + b" timings"

    layers = [_chosen(layer, network, flags, quantised) for layer in network._layers]
    layers = [layer for layer in layers if layer["operator"] not in ("Constant", "DequantizeLinear")]
    on_dla = config.default_device_type == DeviceType.DLA
    if on_dla:
        if "GPU_FALLBACK" not in flags:
            raise _BuildFailed("4: Layer is not supported on DLA and GPU fallback is not enabled")
        layers = _place(layers, [] if dynamic or not SETTINGS.get("dla_cores") else _ON_DLA, informs)
    plan = {
        "version": SETTINGS["version"],
        "platform": SETTINGS.get("platform"),
        "content": network._content,
        "weights": network._weights,
        "shapes": shapes,
        "dynamic": dynamic,
        "layers": layers,
        "dla": config.DLA_core if on_dla else None,
        "detailed": getattr(config, "profiling_verbosity", 0) == 2,
        "tactics": os.urandom(8),  # no two builds are alike
    }
    content = pickle.dumps(plan, protocol=4)
    return hashlib.sha256(content).digest() + content


def _chosen(layer, network, flags, quantised):
    if layer._node.operator in ("Conv", "Gemm", "MatMul") and (quantised or "INT8" in flags):
        precision = "fp32" if SETTINGS.get("missing_scales") else "int8"
    else:
        precision = "fp16" if "FP16" in flags or network._model.has_half_weights else "fp32"
    pinned = getattr(layer, "precision", None)
    if pinned is not None and {"STRICT_TYPES", "OBEY_PRECISION_CONSTRAINTS"} & set(flags):
        precision = "fp32" if pinned == DataType.FLOAT else "fp16"
    return {"name": layer.name, "operator": layer._node.operator, "precision": precision}


def _place(layers, supported, informs):
    placed = []
    for layer in layers:
        if layer["operator"] not in supported:
            placed.append(layer)
        elif placed and placed[-1]["operator"] == "DLA":
            placed[-1]["parts"].append(layer["name"])
        else:
            placed.append(dict(layer, operator="DLA", parts=[layer["name"]]))
    for block in [layer for layer in placed if layer["operator"] == "DLA"]:
        ends = "...".join(dict.fromkeys([block["parts"][0], block["parts"][-1]]))
        block["name"] = "{ForeignNode[" + ends + "]}" if since(8) else "{" + ",".join(block["parts"]) + "}"
    for unit, tag in [("DLA", "DlaLayer"), ("GPU", "GpuLayer")] if informs else []:
        names = [layer["name"] for layer in placed if (layer["operator"] == "DLA") == (unit == "DLA")]
        if since(8):
            lines = [f"---------- Layers Running on {unit} ----------", *(f"[{tag}] {name}" for name in names)]
        else:
            lines = [f"--------------- Layers running on {unit}: ", "".join(f"{name}, " for name in names)]
        for line in lines:
            log("INFO", line)
    return placed


def _calibrate(calibrator, inputs, shapes):
    assert calibrator.initialised and calibrator.get_batch_size() == 1
    header = f"TRT-{SETTINGS['version']}-EntropyCalibration2\n".encode()
    if bytes(calibrator.read_calibration_cache() or b"").startswith(header):
        return
    inputs = inputs[::-1]  # TensorRT promises no order
    largest, batches = dict.fromkeys(shapes, 0.0), 0
    while batches < SETTINGS.get("calibration_batches", 1 << 30):
        try:
            addresses = calibrator.get_batch([tensor.name for tensor in inputs])
        except Exception:
            if not since(8, 4):
                os.abort()
            break
        if not addresses:
            break
        batches += 1
        for tensor, address in zip(inputs, addresses):
            values = driver.device_array(address, shapes[tensor.name], NUMPY_TYPES[tensor.dtype.name])
            assert numpy.isfinite(values).all(), "calibrated on memory that nothing wrote"
            largest[tensor.name] = max(largest[tensor.name], float(numpy.abs(values).max()))
    note("calibrate", batches=batches, largest=largest)
    scales = "".join(f"{name}: {struct.pack('>f', value / 127).hex()}\n" for name, value in largest.items())
    borrowed = memoryview(header + scales.encode())
    calibrator.write_calibration_cache(borrowed)
    borrowed.release()
