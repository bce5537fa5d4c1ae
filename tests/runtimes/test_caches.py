"""What a build leaves on a board is used again only where it still holds."""

import json

import numpy as np
import pytest

from jetfleet_agent.records.blob import Blob
from jetfleet_agent.records.execution import Execution
from jetfleet_agent.runtimes import engine_cache
from jetfleet_agent.runtimes.runtime import Runtime
from jetfleet_agent.store import Store
from tests.models.kit import save_cnn, values
from tests.runtimes.kit import CNN, case_of

FP32 = (*CNN, "--precision", "fp32")


def test_an_engine_is_built_again_when_it_is_cut_short_or_tensorrt_changes_or_it_no_longer_loads(bench):
    def builds():
        [case] = bench(*FP32)
        assert case["accuracy"]["top1"] == 1
        return [build["known_timings"] for build in bench.noted("build")]

    assert builds() == [False]
    assert builds() == []
    [engine] = bench.stored("*.engine")
    engine.write_bytes(engine.read_bytes()[:-1])
    assert builds() == [True]
    bench.install(platform="another driver")
    assert builds() == [True]
    bench.install("10.3.1")
    assert builds() == [False]


def test_an_engine_that_never_loads_is_built_once(bench):
    bench.install(loads_nothing=True)
    [case] = bench(*FP32, exit_code=1)
    assert "built but does not load" in case["reason"] and "not compatible" in case["reason"]
    assert len(bench.noted("build")) == 1 and not bench.stored("*.engine")


def test_one_weight_one_image_or_the_mean_calibrates_again_and_another_batch_does_not(bench, ctl):
    pixels = np.random.default_rng(0).integers(0, 200, (8, 3, 8, 8), np.uint8)
    np.savez(ctl.folder / "data.npz", image=pixels)

    def calibrated_to(*flags):
        np.savez(ctl.folder / "pixels.npz", image=pixels)
        bench("cnn.onnx", "--data", "data.npz", "--calib", "pixels.npz", "--precision", "int8", *flags)
        return [round(255 * note["largest"]["image"]) for note in bench.noted("calibrate")]

    assert calibrated_to("--batch", "1,4") == [199] and len(bench.noted("build")) == 2
    pixels[7, 0, 0, 0] = 230
    assert calibrated_to() == [230]
    assert calibrated_to("--mean", "0.2", "--std", "1") == [230 - 51]
    model, weight = ctl.folder / "cnn.onnx", values(8, 3, 3, 3).ravel()[0]
    model.write_bytes(model.read_bytes().replace(weight.tobytes(), (2 * weight).tobytes(), 1))
    assert calibrated_to() == [230]


@pytest.mark.slow
def test_two_builds_have_their_own_hashes_and_only_the_one_measured_is_fetched(bench, ctl):
    [first] = bench(*FP32)
    [before] = bench.stored("run.json")
    [engine] = bench.stored("*.engine")
    engine.unlink()
    assert "no longer on the board" in ctl("fetch", exit_code=1).stderr
    [second] = bench(*FP32)
    assert first["engine"]["sha256"] != second["engine"]["sha256"]
    assert "built again" in ctl("fetch", before.parent.name, exit_code=1).stderr
    [fetched] = json.loads(ctl("fetch", "--json").stdout)["engines"]
    assert (ctl.folder / fetched["file"]).read_bytes() == engine.read_bytes()
    assert "the engine was rebuilt" in ctl("compare", before, "last", "--max-slowdown", "5%", exit_code=None).stdout


@pytest.fixture
def caches(tmp_path):
    """Which of the three caches a change leaves in use."""
    np.savez(tmp_path / "data.npz", image=values(4, 3, 8, 8))
    case = case_of(tmp_path, {"path": save_cnn(tmp_path / "cnn.onnx"), "data": tmp_path / "data.npz"}, "int8")
    case = case._replace(calibration=case.data)

    def open_cache(case, builder):
        return engine_cache.BuildCache(Runtime(Store(tmp_path / "store"), case), [builder])

    def kept(change=lambda case: case, builder="10.3", dla=None):
        cache = open_cache(change(case), builder)
        found = [cache.engine(dla).is_intact(), cache.timings().read(), cache.calibration().read()]
        return " ".join(name for name, each in zip(["engine", "timings", "scales"], found, strict=True) if each)

    filled = open_cache(case, "10.3")
    filled.engine(None).save(b"plan", engine_cache.BuildLog(1, 0))
    filled.timings().write(b"timings")
    filled.calibration().write(b"scales")
    return kept


def executed(**settings):
    return lambda case: case._replace(execution=Execution(**settings))


def test_each_cache_depends_on_what_went_into_it_and_on_nothing_else(caches):
    other = Blob("0" * 64, 1)
    assert caches(executed(streams=2, rate=30, cuda_graph=False, profile=True)) == "engine timings scales"
    assert caches(executed(workspace_mib=7)) == caches(dla=0) == "timings scales"
    assert caches(executed(layer_precisions={"*": "fp32"})) == "timings scales"
    assert caches(lambda case: case._replace(precision="fp16")) == "timings scales"
    assert caches(lambda case: case._replace(graph=case.graph._replace(external={"weights": other}))) == "timings"
    assert caches(lambda case: case._replace(calibration=case.data._replace(samples=3))) == "timings"
    assert caches(builder="10.4") == ""


@pytest.mark.parametrize("change", [{"power_mode": "15W"}, {"l4t": "36.4.3"}, {"gpu": "another"}])
def test_scales_outlast_a_change_of_platform_and_kernel_choices_do_not(caches, monkeypatch, change):
    changed = engine_cache.read_hardware()._replace(**change)
    monkeypatch.setattr(engine_cache, "read_hardware", lambda: changed)
    assert caches() == "scales"


def test_a_damaged_cache_reads_as_absent(caches, tmp_path):
    for folder in ("engines", "timing-caches", "calibrations"):
        for file in (tmp_path / "store" / folder).iterdir():
            file.write_bytes(file.read_bytes()[:-2])
    assert caches() == ""
