import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from jetfleet.cache import Cache
from jetfleet.example.network import SmallCnn
from jetfleet.models.entry import example_entry
from jetfleet.models.prepared import prepare_model
from tests.data.kit import as_saved
from tests.models.kit import HOST, RTX, build_with_rtx, distance, run_file, run_graph
from tests.support.requirements import require

FOLDER = example_entry().path.parent
FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return Cache(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def example(cache):
    return prepare_model(example_entry(), cache)


@pytest.fixture(scope="module")
def samples():
    with np.load(FOLDER / "test.npz") as arrays:
        return arrays["image"].astype(np.float32) / 255, arrays["labels"]


def fashion(name, header):
    require(FASHION.is_dir(), "needs Debian's dataset-fashion-mnist")
    return np.frombuffer(gzip.decompress(next(FASHION.glob(f"{name}*")).read_bytes()), np.uint8, offset=header)


def test_source_and_graph_have_421642_parameters():
    assert sum(each.numel() for each in SmallCnn().parameters()) == 421_642
    assert sum(np.prod(each.dims) for each in onnx.load(FOLDER / "model.onnx").graph.initializer) == 421_642


def test_it_reaches_its_stated_accuracy_on_the_whole_test_set():
    images = fashion("t10k-images", 16).reshape(-1, 1, 28, 28).astype(np.float32) / 255
    guesses = np.concatenate([run_file(FOLDER / "model.onnx", image=part)[0] for part in np.split(images, 10)])
    assert np.mean(guesses.argmax(1) == fashion("t10k-labels", 8)) == pytest.approx(0.9104, abs=0.0002)


def test_packaged_samples_are_the_first_test_images_and_calibration_is_apart():
    test, calibration = np.load(FOLDER / "test.npz"), np.load(FOLDER / "calibration.npz")["image"]
    assert np.array_equal(test["image"].ravel(), fashion("t10k-images", 16)[: 1000 * 784])
    assert np.array_equal(test["labels"], fashion("t10k-labels", 8)[:1000])
    assert len(calibration) == 512
    assert not {each.tobytes() for each in calibration} & {each.tobytes() for each in test["image"]}


def test_torch_gives_the_reference_outputs_from_the_weights_that_boards_get(example, cache, samples):
    module = SmallCnn()
    module.load_state_dict(
        {name: torch.tensor(each) for name, each in np.load(cache.path(example.torch.weights)).items()}
    )
    expected = module(torch.from_numpy(samples[0])).detach().numpy()
    assert distance(as_saved(np.load(cache.path(example.reference.outputs))["logits"]), expected) < 1e-5
    assert example.notices == example.data.notices == example.data.calibration_notices == []


@pytest.mark.parametrize(("form", "runtime"), [("fp16", RTX), ("int8-tensorrt", RTX), ("int8-onnxruntime", HOST)])
def test_reduced_forms_keep_the_accuracy(example, cache, samples, form, runtime):
    images, labels = samples
    (reduced,) = run_graph(example.graph(form, 1000, *runtime), cache, image=images)
    (full,) = run_file(FOLDER / "model.onnx", image=images)
    assert np.mean(reduced.argmax(1) == labels) == pytest.approx(np.mean(full.argmax(1) == labels), abs=0.015)
    assert distance(reduced, full) > 0


@pytest.mark.parametrize("batch", [1, 2048])
@pytest.mark.parametrize(("form", "computed_in"), [("fp32", "FLOAT"), ("fp16", "HALF"), ("int8-tensorrt", "INT8")])
def test_the_real_builder_takes_every_form(example, cache, form, computed_in, batch):
    size, types = build_with_rtx(example, form, batch, cache)
    assert types == {computed_in}
    assert size > 421_642


def test_the_oldest_runtimes_read_it_as_it_is(example):
    assert example.graph("fp32", 8, "tensorrt", "7.1.3") == example.graph("fp32", 1, "onnxruntime", "1.10.0")


def test_a_second_preparation_imports_nothing_heavy(example, cache):
    example.graph("int8-onnxruntime", 8, *HOST)
    script = f"""
import pathlib, sys
from jetfleet.cache import Cache
from jetfleet.models.entry import example_entry
from jetfleet.models.prepared import prepare_model
prepare_model(example_entry(), Cache(pathlib.Path({str(cache.root)!r}))).graph("int8-onnxruntime", 8, *{HOST})
print(sorted({{"numpy", "onnx", "onnxruntime", "torch"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.slow
def test_the_training_script_takes_another_idx_folder(tmp_path):
    for split, count in (("train", 1024), ("t10k", 64)):
        labels = np.arange(count, dtype=np.uint8) % 4
        images = np.zeros((count, 28, 28), np.uint8)
        images[np.arange(count), labels * 7] = 255  # the class is the row that is lit
        for kind, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (tmp_path / f"{split}-{kind}-ubyte").write_bytes(header + array.tobytes())
    script = Path(__file__).parents[2] / "examples/train.py"
    printed = subprocess.check_output([sys.executable, "-B", script, tmp_path, "--out", tmp_path / "out", "--epochs=2"])
    assert b"top-1 on 64 test images: 100.00%" in printed
    (logits,) = run_file(tmp_path / "out/model.onnx", image=images[:, None].astype(np.float32) / 255)
    assert logits.argmax(1).tolist() == labels.tolist()
