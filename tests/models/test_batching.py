import numpy as np
import pytest

from tests.data.kit import as_saved
from tests.models.kit import HOST, build_with_rtx, distance, run_file, run_graph, save_cnn, save_onnx, values


@pytest.mark.parametrize(
    ("declared", "flat"), [(1, (1, -1)), (1, (1, 128)), (4, (4, -1)), (4, (-1, 128)), (2, (2, 128)), ("N", (1, -1))]
)
def test_a_fixed_batch_is_freed_and_each_sample_keeps_its_outputs(prepare, cache, tmp_path, declared, flat):
    model = prepare(save_cnn(tmp_path / "fixed.onnx", declared, flat))
    images = values(7, 3, 8, 8)
    (actual,) = run_graph(model.graph("fp32", 7, *HOST), cache, image=images)
    assert distance(actual, run_file(save_cnn(tmp_path / "dynamic.onnx"), image=images)[0]) < 1e-6


def test_the_real_builder_takes_a_freed_graph(prepare, cache, tmp_path):
    assert build_with_rtx(prepare(save_cnn(tmp_path / "m.onnx", 4, (4, -1))), "fp16", 7, cache)[1] == {"HALF"}


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        ("y = Softmax <axis = 0> (x)", "output 'y' changes"),
        ("m = ReduceMean <axes = [0]> (x) y = Sub (x, m)", "output 'y' changes"),
        ("y = Add (x, rows)", "its shapes do not fit together"),
    ],
)
def test_a_model_that_mixes_its_samples_runs_only_at_its_own_batch(prepare, tmp_path, nodes, said):
    text = f"g (float[4, 6] x) => (float[4, 6] y) {{ {nodes} }}"
    model = prepare(save_onnx(tmp_path / "m.onnx", text, weights={"rows": values(4, 6)}))
    assert model.obstacle("fp32", 4, *HOST) is None
    assert model.obstacle("fp32", 8, *HOST) == (
        f"the model is fixed at batch 4: at another, {said}; export it with a dynamic batch"
    )


def test_the_reference_of_a_fixed_batch_leaves_the_padding_out(prepare, cache, tmp_path):
    images = values(6, 3, 8, 8)
    np.savez(tmp_path / "data.npz", image=images)
    model = prepare(save_cnn(tmp_path / "m.onnx", 4), data=tmp_path / "data.npz")
    expected = run_file(save_cnn(tmp_path / "dynamic.onnx"), image=images)[0]
    assert distance(as_saved(np.load(cache.path(model.reference.outputs))["logits"]), expected) < 1e-6


def test_an_output_sized_by_the_data_keeps_each_true_length(prepare, cache, tmp_path):
    rows = (np.arange(100) < np.array([[0], [3], [100]])).astype(np.float32)
    np.savez(tmp_path / "data.npz", x=rows)
    path = save_onnx(tmp_path / "m.onnx", "g (float[1, 100] x) => (int64[2, K] found) { found = NonZero (x) }")
    model = prepare(path, data=tmp_path / "data.npz")
    reference = np.load(cache.path(model.reference.outputs))
    assert [reference[f"found/{index}"].shape for index in as_saved(np.arange(3))] == [(2, 0), (2, 3), (2, 100)]
    assert "output 'found' cannot be checked sample by sample" in model.obstacle("fp32", 2, *HOST)


def test_a_state_with_the_batch_second_takes_any_batch(prepare, tmp_path):
    text = "g (float[N, 4] x) => (float[1, N, 4] state) <int64[1] axes = {0}> { state = Unsqueeze (x, axes) }"
    assert prepare(save_onnx(tmp_path / "m.onnx", text)).obstacle("fp32", 4, *HOST) is None
