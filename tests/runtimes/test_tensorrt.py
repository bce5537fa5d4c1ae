"""Building and running through `ctl bench`, against the doubles."""

import numpy as np
import numpy.random._sfc64
import pytest

from jetfleet.data.selection import shuffled
from tests.models.kit import save_cnn, save_onnx, values
from tests.runtimes.kit import CNN, SAMPLES, case_of, in_a_worker, outcomes, save_labelled
from tests.support.doubles import TENSORRT_VERSIONS

FP32 = (*CNN, "--precision", "fp32")


@pytest.mark.parametrize("version", TENSORRT_VERSIONS)
def test_one_command_builds_and_runs_every_precision_on_each_generation(bench, version):
    bench.install(version)
    cases = bench(*CNN, "--batch", 8, "--workspace", "1G")
    assert [(case["precision"], case["reason"]) for case in cases] == [("fp32", None), ("fp16", None), ("int8", None)]
    for case in cases:
        engine = case["engine"]
        assert (engine["version"], engine["cuda_graph"], case["accuracy"]["samples"]) == (version, True, SAMPLES)
        assert case["gpu_ms"]["p50"] > 0 and case["size_bytes"] > 0
        assert "precisions" in engine["missing"] if version == "7.1.3.0" else case["precision"] in engine["precisions"]
    fp32, fp16, _ = cases
    assert fp32["accuracy"]["top1"] == 1 and fp32["drift"]["relative_error"] < 1e-5 < fp16["drift"]["relative_error"]

    builds, strongly_typed = bench.noted("build"), version.startswith("11")
    assert [build["flags"] for build in builds] == ([[]] * 3 if strongly_typed else [[], ["FP16"], ["FP16", "INT8"]])
    assert {build["workspace"] for build in builds} == {1 << 30}
    assert len(bench.noted("calibrate")) == (0 if strongly_typed else 1)


def test_a_pycuda_from_before_primary_contexts_will_do(bench):
    bench.install("8.2.1.9")
    package = bench.site / "pycuda/__init__.py"
    package.write_text(package.read_text().replace("2022.1", "2019.1.2"))
    assert outcomes(bench(*FP32)) == ["ok"]


def test_a_failed_build_gives_tensorrts_own_error_and_no_figure(bench):
    bench.install("8.2.1.9", build_error="10: Could not find any implementation for node conv")
    [case] = bench(*FP32, exit_code=1)
    assert (case["status"], case["latency_ms"], case["throughput"]) == ("failed", None, None)
    assert "any implementation for node conv" in case["reason"] and "--workspace" in case["reason"]


def test_a_killed_builder_leaves_no_engine_and_the_next_case_runs(bench):
    bench.install(kill_builder=True)
    killed, following = bench(*FP32, "--runtime", "onnxruntime", exit_code=1)
    assert "lack of memory" in killed["reason"] and "smaller batch or workspace" in killed["reason"]
    assert following["status"] == "ok" and not bench.stored("*.engine")


@pytest.mark.parametrize(
    ("fault", "status", "reason"),
    [
        ({"fast_int8": False}, "skipped", "no fast int8"),
        ({"missing_scales": True}, "skipped", "computes no layer in int8"),
        ({"calibration_batches": 2}, "failed", f"calibrated on only 2 of {SAMPLES // 2} samples"),
    ],
)
def test_an_engine_that_is_not_truly_int8_gets_no_int8_row(bench, fault, status, reason):
    bench.install(**fault)
    [case] = bench(*CNN, "--precision", "int8", exit_code=1)
    assert case["status"] == status and reason in case["reason"]


def test_four_samples_fill_a_batch_of_eight_with_a_warning_and_none_build_nothing(bench, ctl):
    np.savez(ctl.folder / "four.npz", image=values(4, 3, 8, 8, seed=5))
    [case] = bench(*CNN, "--precision", "int8", "--batch", 8, "--calib", "four.npz")
    [calibration] = bench.noted("calibrate")
    assert (calibration["batches"], calibration["largest"]["image"]) == (1, abs(values(4, 3, 8, 8, seed=5)).max())
    assert any("calibrat" in warning["code"] for warning in case["warnings"])

    (ctl.folder / "empty").mkdir()
    assert "empty" in ctl("bench", *CNN, "--precision", "int8", "--calib", "empty", exit_code=2).stderr
    assert len(bench.noted("build")) == 1


def test_a_fixed_batch_of_2048_scores_exactly_10000_samples(bench, ctl):
    save_labelled(ctl.folder / "data.npz", ctl.folder / "cnn.onnx", 10_000)
    save_cnn(ctl.folder / "cnn.onnx", batch=2048)
    [case] = bench(*FP32)
    assert (case["batch"], case["accuracy"]["samples"], case["accuracy"]["top1"]) == (2048, 10_000, 1)


def test_an_overflow_fails_the_fp16_row_until_its_layer_is_kept_in_fp32(bench, ctl):
    text = """norm (float[N, 16] x) => (float[N, 16] y) {
        [square] squares = Mul (x, x)
        [mean] variance = ReduceMean <axes = [1]> (squares)
        [root] spread = Sqrt (variance)
        [divide] y = Div (x, spread)
    }"""
    save_onnx(ctl.folder / "norm.onnx", text)
    np.savez(ctl.folder / "large.npz", x=1000 * values(16, 16))
    fp16 = ("norm.onnx", "--data", "large.npz", "--precision", "fp16")
    [overflowing] = bench(*fp16, exit_code=1)
    assert "output check failed" in overflowing["reason"] and overflowing["throughput"] is None
    [mixed] = bench(*fp16, "--layer-precision", "squ*=fp32")
    assert mixed["engine"]["precisions"] == {"fp16": 0.75, "fp32": 0.25}
    [mistyped] = bench(*fp16, "--layer-precision", "sqare=fp32", exit_code=1)
    assert "'sqare' matches no layer" in mistyped["reason"] and "square, mean" in mistyped["reason"]


LENGTHS = """
from jetfleet_agent.samples import Samples
from jetfleet_agent.scoring import batches
runtime = open_runtime(store, cases[0])
runtime.build()
with runtime.load() as loaded:
    found = [each.outputs["at"][1].tolist() for each in batches(loaded.runners[0].lanes, Samples(store, cases[0].data))]
    print(json.dumps([found, loaded.engine.no_graph_reason]))
"""


@pytest.mark.parametrize("version", ["8.5.2.2", "11.1.0"])
def test_an_output_whose_size_depends_on_the_data_has_its_true_length(bench, tmp_path, version):
    bench.install(version)
    model = save_onnx(tmp_path / "where.onnx", "where (float[1, 100] x) => (int64[2, M] at) { at = NonZero (x) }")
    counts = [0, 3, 100, 1, 0, 100, 3]
    np.savez(tmp_path / "x.npz", x=np.float32([np.arange(100) < count for count in counts]))
    case = case_of(tmp_path, {"path": model, "data": tmp_path / "x.npz"}, version=version)
    found, no_graph_reason = in_a_worker(tmp_path, bench.site, [case], LENGTHS)
    assert found == [list(range(counts[index])) for index in shuffled(len(counts))]
    assert no_graph_reason == "the size of 'at' depends on the data"


def test_times_are_those_of_the_work_and_not_of_queueing_it(bench):
    bench.install(kernel_ms=20)
    [case] = bench(*FP32)
    assert case["latency_ms"]["p50"] >= 20 and case["gpu_ms"]["p50"] >= 20 and case["throughput"] <= 51


def test_a_graph_that_misses_some_of_the_work_is_not_timed(bench):
    bench.install(escapes_capture=True)
    [case] = bench(*FP32)
    assert case["engine"]["no_graph_reason"] == "the captured graph gave other outputs"
    assert (case["engine"]["cuda_graph"], case["accuracy"]["top1"]) == (False, 1)


@pytest.mark.parametrize(("version", "loads"), [("8.2.1.9", 3), ("10.3.0", 1)])
def test_each_stream_has_a_context_and_a_throughput_of_its_own(bench, ctl, version, loads):
    bench.install(version)
    [case] = bench(*FP32, "--streams", 3, "--no-cuda-graph")
    [[repeat]] = bench.repeats()
    assert len(repeat.timings.throughputs) == 3 and len(bench.noted("load")) == loads
    assert case["throughput"] == pytest.approx(sum(repeat.timings.throughputs), rel=0.1)
    assert (case["accuracy"]["top1"], case["engine"]["no_graph_reason"]) == (1, "they were turned off")


def test_a_rate_that_the_model_cannot_hold_misses_its_deadlines(bench):
    bench.install(kernel_ms=15)
    [case] = bench(*FP32, "--rate", 100)
    assert case["deadlines"]["missed"] == case["deadlines"]["due"] >= 10 and case["throughput"] <= 50.001
    assert "missed-deadlines" in [warning["code"] for warning in case["warnings"]]


@pytest.mark.slow
def test_a_plugin_is_sent_along_or_found_on_the_board_and_its_content_is_part_of_the_engine(bench, ctl):
    bench.install(plugin_operators={"Relu": "PyInit__sfc64"})
    [without] = bench(*FP32, exit_code=1)
    assert "No importer registered for op: Relu" in without["reason"] and "--plugins" in without["reason"]

    with open(numpy.random._sfc64.__file__, "rb") as any_library:
        content = any_library.read()
    (ctl.folder / "relu.so").write_bytes(content)
    assert outcomes(bench(*FP32, "--plugins", "relu.so")) == ["ok"]
    for ending in (b"", b"changed"):
        (ctl.home / "relu.so").write_bytes(content + ending)
        assert outcomes(bench(*FP32, "--board-plugin", "~/relu.so")) == ["ok"] and bench.noted("build")
