"""The int8 forms, with the ranges seen on the user's calibration data."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from jetfleet.cache import Cache
from jetfleet.models.graphs import sort_nodes
from jetfleet.models.host import batch_of, open_session, quiet_options
from jetfleet.models.network import Attempt, Network
from jetfleet.models.npz import Arrays
from jetfleet.models.opsets import at_opset
from jetfleet.models.storage import store_model
from jetfleet_agent.records.data import PackedData
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.samples import Samples

PER_CHANNEL_OPSET = 13
_WEIGHTED = ["Conv", "Gemm", "MatMul"]
_SETTINGS: dict[str, dict[str, Any]] = {
    # TensorRT takes only signed values with a zero point of 0 and no quantised bias, and fuses outputs itself.
    "int8-tensorrt": {
        "quant_format": QuantFormat.QDQ,
        "activation_type": QuantType.QInt8,
        "op_types_to_quantize": _WEIGHTED,
        "extra_options": {
            "ActivationSymmetric": True,
            "AddQDQPairToWeight": True,
            "DedicatedQDQPair": True,
            "QuantizeBias": False,
            "OpTypesToExcludeOutputQuantization": _WEIGHTED,
        },
    },
    # Integer operators by name: given Q/DQ pairs, old releases compute some layers in fp32 without a word.
    "int8-onnxruntime": {
        "quant_format": QuantFormat.QOperator,
        "activation_type": QuantType.QUInt8,
        "op_types_to_quantize": [*_WEIGHTED, "Clip", "Relu", "MaxPool", "Flatten"],
    },
}


class _Reader(CalibrationDataReader):  # type: ignore[misc]
    """One batch in memory at a time; of each, the calibrator keeps two numbers for a tensor."""

    def __init__(self, samples: Samples, inputs: list[Tensor], batch: int) -> None:
        self._batches = (batch_of(samples, inputs, start, batch) for start in range(0, samples.count, batch))

    def get_next(self) -> Arrays | None:
        return next(self._batches, None)


def quantise(network: Network, form: str, inputs: list[Tensor], calibration: PackedData, cache: Cache) -> Attempt:
    if network.opset < PER_CHANNEL_OPSET:
        raised = at_opset(network, PER_CHANNEL_OPSET, cache)
        return quantise(raised.network, form, inputs, calibration, cache) if raised.network else raised
    reader = _Reader(Samples(cache, calibration), inputs, network.fixed_batch or 1)
    with cache.scratch() as folder, _unheard_logging(), np.errstate(all="ignore"):
        _fold(network, cache, folder / "folded.onnx")
        if form == "int8-onnxruntime":
            _shield_selections(folder / "folded.onnx")
        quantize_static(
            folder / "folded.onnx",
            folder / "int8.onnx",
            reader,
            per_channel=True,
            weight_type=QuantType.QInt8,
            use_external_data_format=bool(network.graph.external),
            **_SETTINGS[form],
        )
        quantised = store_model(onnx.load(folder / "int8.onnx"), cache)
    if quantised.precision != "int8":
        return Attempt(None, "the model has no convolution or matrix product to compute in int8")
    return Attempt(quantised)


def _fold(network: Network, cache: Cache, target: Path) -> None:
    """Fold constants and batch normalisation first, or weights would be taken for activations."""
    beside = {"session.optimized_model_external_initializers_file_name": "folded.data"}
    options = quiet_options(beside if network.graph.external else {})
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    # That fusion makes a residual the bias of a Gemm, which the quantiser then leaves in fp32.
    open_session(network, cache, options, disabled_optimizers=["MatMulAddFusion"])


def _shield_selections(path: Path) -> None:
    """The quantiser forgets to turn a Where's inputs back into floats, but does so for an Identity before it."""
    model = onnx.load(path, load_external_data=False)
    computed = {name for node in model.graph.node for name in node.output}
    selections = [node for node in model.graph.node if node.op_type == "Where"]
    for node, index in itertools.product(selections, (1, 2)):
        if node.input[index] in computed:
            copy = f"{node.output[0]}/choice_{index}"
            model.graph.node.append(onnx.helper.make_node("Identity", [node.input[index]], [copy], copy))
            node.input[index] = copy
    if selections:
        sort_nodes(model.graph)
        onnx.save(model, path)


@contextlib.contextmanager
def _unheard_logging() -> Iterator[None]:
    """The quantiser gives advice through the root logger, which would otherwise start printing everything."""
    handler = logging.NullHandler()
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
