import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from jetfleet.errors import CtlError
from jetfleet.models import quantise
from tests.data.kit import codes
from tests.models.kit import (
    HOST,
    RTX,
    build_with_rtx,
    distance,
    loaded,
    operators,
    refusal,
    run_file,
    run_graph,
    save_cnn,
    save_onnx,
    save_pixels,
    values,
)


@pytest.fixture
def cnn(prepare, tmp_path):
    return prepare(save_cnn(tmp_path / "m.onnx", opset=11), calib=save_pixels(tmp_path / "calib.npz"))


def test_tensorrts_int8_form_is_signed_symmetric_and_has_no_integer_bias(cnn, cache):
    graph = loaded(cnn.graph("int8-tensorrt", 1, *RTX), cache).graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    pairs = [node for node in graph.node if node.op_type.endswith("uantizeLinear")]
    assert len(pairs) == 8
    for node in pairs:
        assert (constants[node.input[1]] > 0).all()
        assert constants[node.input[2]].dtype == np.int8
        assert not constants[node.input[2]].any()


def test_onnxruntimes_int8_form_names_its_integer_operators(cnn, cache):
    found = operators(cnn.graph("int8-onnxruntime", 1, *HOST), cache)
    assert {"QLinearConv", "QGemm"} <= found
    assert not {"Conv", "Gemm"} & found


def test_a_matrix_product_before_a_residual_is_int8_too(prepare, cache, tmp_path):
    text = "g (float[N, 8] x) => (float[N, 8] y) { product = MatMul (x, w)  y = Add (product, x) }"
    np.save(tmp_path / "x.npy", values(4, 8))
    model = prepare(save_onnx(tmp_path / "m.onnx", text, weights={"w": values(8, 8)}), calib=tmp_path / "x.npy")
    assert "QLinearMatMul" in operators(model.graph("int8-onnxruntime", 1, *HOST), cache)


def test_int8_is_never_made_without_calibration_data(prepare, tmp_path):
    model = prepare(save_cnn(tmp_path / "m.onnx"))
    assert model.obstacle("int8-tensorrt", 1, *RTX) == "int8 needs calibration data; add --calib or --data"
    with pytest.raises(CtlError, match="needs calibration data"):
        model.graph("int8-onnxruntime", 1, *HOST)
    (tmp_path / "empty").mkdir()
    assert "empty" in refusal(prepare, tmp_path / "m.onnx", calib=tmp_path / "empty")


def test_four_images_calibrate_a_batch_of_eight_with_a_warning(prepare, cache, tmp_path):
    path = save_cnn(tmp_path / "m.onnx", 8)
    model = prepare(path, calib=save_pixels(tmp_path / "calib.npz", count=4))
    assert codes(model.data.calibration_notices) == ["few-calibration-samples", "calibrated-on-scored-data"]
    images = np.tile(np.load(tmp_path / "calib.npz")["image"], (2, 1, 1, 1)).astype(np.float32) / 255
    (actual,) = run_graph(model.graph("int8-tensorrt", 8, *RTX), cache, image=images)
    assert 0 < distance(actual, run_file(path, image=images)[0]) < 0.03


def test_a_weight_an_image_or_the_mean_recalibrates_and_nothing_else_does(prepare, tmp_path, monkeypatch):
    calibrations, real = [], quantise.quantize_static
    monkeypatch.setattr(quantise, "quantize_static", lambda *given, **named: calibrations.append(real(*given, **named)))
    path, calib = save_cnn(tmp_path / "m.onnx"), save_pixels(tmp_path / "calib.npz")

    def count(**options):
        prepare(path, calib=calib, **options).graph("int8-tensorrt", 1, *RTX)
        return len(calibrations)

    assert [count(), count(), count(name="renamed")] == [1, 1, 1]
    model = onnx.load(path)
    model.graph.initializer[0].raw_data = bytes(4) + model.graph.initializer[0].raw_data[4:]
    onnx.save(model, path)
    assert count() == 2
    images = np.load(calib)["image"]
    images[5, 0, 0, 0] ^= 1
    np.savez(calib, image=images)
    assert [count(), count(mean="0.5"), count(mean="0.5")] == [3, 4, 4]


@pytest.mark.parametrize(("form", "precision", "kind"), [("fp16", "fp16", "HALF"), ("int8-tensorrt", "int8", "INT8")])
def test_a_graph_that_is_reduced_already_runs_as_it_is(cnn, prepare, cache, tmp_path, form, precision, kind):
    graph = cnn.graph(form, 1, *RTX)
    (tmp_path / "reduced.onnx").write_bytes(cache.path(graph.onnx).read_bytes())
    model = prepare(tmp_path / "reduced.onnx")
    assert model.precision == precision
    assert model.graph(form, 1, *RTX) == graph
    assert [each.code for each in model.notices] == ["reduced-reference"]
    assert f"already {precision}" in model.obstacle("fp16" if precision == "int8" else "int8-tensorrt", 1, *RTX)
    assert build_with_rtx(model, form, 3, cache)[1] == {kind}


def test_a_model_with_fp16_inputs_is_fed_fp16(prepare, tmp_path):
    text = "g (float16[N, 4] x) => (float16[N, 2] y) { y = MatMul (x, w) }"
    model = prepare(save_onnx(tmp_path / "m.onnx", text, weights={"w": values(4, 2).astype(np.float16)}))
    assert (model.precision, model.inputs(1)[0].dtype) == ("fp16", "float16")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflow_in_fp16_is_left_for_the_output_check_to_find(prepare, cache, tmp_path):
    text = """g (float[N, 8] x) => (float[N, 8] y) {
        square = Mul (x, x) mean = ReduceMean <axes = [1]> (square) size = Sqrt (mean) y = Div (x, size) }"""
    rows = values(4, 8) + 1000
    np.savez(tmp_path / "data.npz", x=rows)
    model = prepare(save_onnx(tmp_path / "m.onnx", text), data=tmp_path / "data.npz")
    (in_half,) = ReferenceEvaluator(loaded(model.graph("fp16", 4, *RTX), cache)).run(None, {"x": rows})
    assert not in_half.any()
    assert np.load(cache.path(model.reference.outputs))["y"] == pytest.approx(1, abs=0.01)


def test_a_model_with_nothing_to_quantise_is_not_called_int8(prepare, tmp_path):
    path = save_onnx(tmp_path / "m.onnx", "g (float[N, 3, 8, 8] image) => (float[N, 3, 8, 8] y) { y = Tanh (image) }")
    with pytest.raises(CtlError, match="no convolution or matrix product"):
        prepare(path, calib=save_pixels(tmp_path / "calib.npz")).graph("int8-tensorrt", 1, *RTX)


def test_weights_that_are_only_stored_in_fp16_do_not_make_an_fp16_model(prepare, tmp_path):
    text = "g (float[N, 4] x) => (float[N, 2] y) { wide = Cast <to = 1> (w) y = MatMul (x, wide) }"
    path = save_onnx(tmp_path / "m.onnx", text, weights={"w": values(4, 2).astype(np.float16)})
    assert prepare(path).precision == "fp32"


def test_int8_drifts_only_on_samples_that_did_not_calibrate_it(prepare, tmp_path):
    model = prepare(save_cnn(tmp_path / "m.onnx"), data=save_pixels(tmp_path / "data.npz"))
    count = model.data.scoring.samples
    assert [model.reference_for(each).samples for each in ("fp32", "fp16", "int8")] == [count, count, count // 2]


def test_a_mask_after_a_matrix_product_is_quantised(prepare, cache, tmp_path):
    text = "g (float[N, 6] x) => (float[N, 4] y) { raw = MatMul (x, w) y = Where (kept, raw, out) }"
    weights = {"w": values(6, 4), "kept": np.arange(4) < 3, "out": np.float32([-np.inf])}
    np.savez(tmp_path / "data.npz", x=values(2, 6).repeat(20, axis=0))
    model = prepare(save_onnx(tmp_path / "m.onnx", text, weights=weights), data=tmp_path / "data.npz")
    (found,) = run_graph(model.graph("int8-onnxruntime", 2, *HOST), cache, x=values(2, 6))
    assert found[:, 3].tolist() == [-np.inf] * 2
    assert distance(found[:, :3], values(2, 6) @ weights["w"][:, :3]) < 0.2


def test_a_fault_in_the_quantiser_costs_only_its_form(prepare, tmp_path, monkeypatch):
    monkeypatch.setattr("jetfleet.models.quantise.quantize_static", lambda *files, **options: {}["lost"])
    model = prepare(save_cnn(tmp_path / "m.onnx", seed=5), data=save_pixels(tmp_path / "data.npz"))
    with pytest.raises(CtlError, match="converting it on the host failed: 'lost'"):
        model.graph("int8-onnxruntime", 1, *HOST)
