"""Reading what TensorRT says of an engine."""

import json

import pytest

from jetfleet_agent.errors import Unsupported
from jetfleet_agent.records.execution import Engine
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.runtimes.engine_cache import BuildLog
from jetfleet_agent.runtimes.engine_layers import EngineLayer, dla_share, obtained, read_inspection

LAYERS = ["/a/Conv", "/a/Relu", "/b/Conv", "/b/Pad", "/c/Conv", "/head/Gemm", "/head/Relu", "/Softmax"]
AS_7 = """\
[TensorRT] INFO: --------------- Layers running on DLA:
[TensorRT] INFO: {/a/Conv,/a/Relu,/b/Conv}, {/c/Conv},
[TensorRT] INFO: --------------- Layers running on GPU:
[TensorRT] INFO: /b/Pad, /head/Gemm + /head/Relu, /Softmax,
"""
AS_8 = """\
[TRT] [I] ---------- Layers Running on DLA ----------
[TRT] [I] [DlaLayer] {ForeignNode[/a/Conv.../c/Conv]}
[TRT] [I] ---------- Layers Running on GPU ----------
[TRT] [I] [GpuLayer] SLICE: /b/Pad
[TRT] [I] [GpuLayer] MYELIN: {ForeignNode[/head/Gemm.../Softmax]}
"""


@pytest.mark.parametrize("log", [AS_7, AS_8])
def test_the_dlas_share_counts_the_models_layers_and_not_its_blocks(log):
    assert dla_share(log, LAYERS, LAYERS) == 0.5
    assert dla_share(log.replace("/c/Conv", "renamed"), LAYERS, LAYERS) is None


def test_a_layers_precision_is_the_lowest_among_its_inputs_and_weights():
    def layer(kind, tensor, **more):
        return {"Name": kind, "LayerType": kind, "Inputs": [tensor], **more}

    layers = [
        layer("Reformat", {"Format/Datatype": "Row major linear FP32"}),
        layer("CaskConvolution", {"Format/Datatype": "Row major linear FP32"}, Weights={"Type": "Int8", "Count": 9}),
        layer("CaskPooling", {"Format": "Linear", "Datatype": "Half"}),
        layer("gemm", {"Format/Datatype": "Float"}),
        layer("Myelin", {"Format/Datatype": "Float"}),
        layer("kgen", {"Format/Datatype": "UInt8"}),
    ]
    found = read_inspection(json.dumps({"Layers": layers}))
    assert [each.precision for each in found] == [None, "int8", "fp16", "fp32", "unknown", None]
    assert read_inspection('{"Layers": ["names", "only"]}') == read_inspection('{"Layers": ["a "quote"]}') == []


@pytest.mark.parametrize(("kind", "precision", "dla"), [("Myelin", "unknown", None), ("DLA", "fp16", 0)])
def test_a_block_that_holds_most_of_the_model_gives_no_share_of_precisions(kind, precision, dla):
    layers = [EngineLayer("body", kind, precision), EngineLayer("softmax", "CudaSoftMax", "fp32")]
    spec = CaseSpec(1, "tensorrt", "fp16", 1, [], None, None)
    engine = obtained(Engine("8.5.2", "cuda", "", 1, 1.0, False, []), BuildLog(1.0, 1, 0.9), layers, spec, dla)
    assert engine.precisions is None and "blocks" in engine.missing["precisions"]


def test_hidden_types_give_no_shares_but_weights_still_show_a_false_label():
    tensors = [{"Format/Datatype": "N/A due to dynamic shapes"}]
    convolution = {"LayerType": "CaskConvolution", "Inputs": tensors, "Weights": {"Type": "Half", "Count": 9}}
    layers = read_inspection(json.dumps({"Layers": [convolution, {"LayerType": "CaskPooling", "Inputs": tensors}]}))

    def as_a_row_in(precision):
        spec = CaseSpec(1, "trtexec", precision, 1, [], None, None)
        return obtained(Engine("8.5.2", "cuda", "", 1, 1.0, False, []), BuildLog(1.0, 0), layers, spec, None)

    assert as_a_row_in("fp16").precisions is None
    with pytest.raises(Unsupported, match="no layer in int8"):
        as_a_row_in("int8")
