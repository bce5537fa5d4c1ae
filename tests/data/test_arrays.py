import numpy as np
import pytest

from jetfleet.data import arrays
from jetfleet_agent.records.model import Tensor
from tests.data.kit import COLOUR, GREY, as_saved, idx_bytes, noise, shaded

TOKENS = [Tensor(name, "int64", [1, 6]) for name in ("input_ids", "attention_mask", "token_type_ids")]
VECTOR = [Tensor("x", "float32", [1, 3])]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(("images", "labels"), [("image", "labels"), ("x", "y"), ("images", "targets")])
def test_npz(kit, save, images, labels):
    save(kit.path("d.npz"), **{images: shaded([1, 2]), labels: [7, 300]})
    assert kit.labelled(data="d.npz") == {1: 7, 2: 300}


def test_keras_npz_scores_its_test_part(kit):
    np.savez(kit.path("d.npz"), x_train=shaded([1, 2, 3]), y_train=[0, 1, 1], x_test=shaded([4]), y_test=[5])
    assert kit.labelled(data="d.npz") == {4: 5}
    assert sorted(kit.shades(kit.prepare(data="d.npz").calibration)) == [1, 2, 3]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("separator", ["-", "."])
def test_idx_as_a_folder_or_as_a_file(kit, suffix, separator):
    for part, shades, labels in (("t10k", [1, 2], [3, 4]), ("train", [5, 6, 7], [0, 1, 2])):
        kit.write(f"d/{part}-images{separator}idx3-ubyte{suffix}", idx_bytes(shaded(shades)))
        kit.write(f"d/{part}-labels{separator}idx1-ubyte{suffix}", idx_bytes(np.array(labels)))
    assert kit.labelled(data="d") == {1: 3, 2: 4}
    assert sorted(kit.shades(kit.prepare(data="d").calibration)) == [5, 6, 7]
    assert kit.labelled(data=f"d/train-images{separator}idx3-ubyte{suffix}") == {5: 0, 6: 1, 7: 2}


@pytest.mark.parametrize("labels", [[2, 0], [2.0, 0.0], [[2], [0]], [[0, 0, 1], [1, 0, 0]], ["2", "0"]])
def test_npy_with_labels_in_any_usual_form(kit, labels):
    np.save(kit.path("x.npy"), shaded([1, 2]))
    np.save(kit.path("y.npy"), labels)
    assert kit.labelled(data="x.npy", labels="y.npy") == kit.labelled(data=".") == {1: 2, 2: 0}


@pytest.mark.parametrize(
    "text", ["2\n0\n", "label\r\n2\r\n0\r\n\r\n", "id;Label\n0;2,0\n1;0,0\n", "2.000e+00\n0.000e+00\n"]
)
def test_npy_with_labels_as_text(kit, text):
    np.save(kit.path("x.npy"), shaded([1, 2]))
    kit.write("y.csv", text)
    assert kit.labelled(data="x.npy", labels="y.csv") == {1: 2, 2: 0}


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ([0], "holds 2 samples, but 'labels' in d.npz holds 1"),
        ([0, -1], "sample 1: -1 is not a class number"),
        ([0.5, 1], "sample 0: 0.5 is not a class number"),
        ([[1, 1], [0, 1]], "several values for each sample"),
    ],
)
def test_wrong_labels_are_refused(kit, labels, words):
    np.savez(kit.path("d.npz"), image=shaded([1, 2]), labels=labels)
    assert words in kit.refusal(data="d.npz")


def test_inputs_are_bound_by_name_and_converted(kit):
    given = {"token_type_ids": np.zeros((3, 6), "i1"), "attention_mask": np.ones((3, 6), bool)}
    given["input_ids"] = np.arange(30_000, 30_018, dtype=">i4").reshape(3, 6)
    np.savez(kit.path("d.npz"), **given)
    fed = kit.fed(kit.prepare(TOKENS, data="d.npz").scoring, TOKENS)
    found = {name: as_saved(values).tolist() for name, values in fed.items()}
    assert found == {name: given[name].tolist() for name in given}


def test_a_missing_input_is_named(kit):
    np.savez(kit.path("d.npz"), input_ids=np.ones((3, 6), int), mask=np.ones((3, 6), int))
    assert "no array for the model's input 'attention_mask'; it holds: input_ids, mask" in kit.refusal(
        TOKENS, data="d.npz"
    )


@pytest.mark.parametrize(
    ("values", "form"),
    [
        (np.float32([0, 17, 255]), "uint8"),
        (np.float32([0, 17, 255]) / 255, "uint8"),
        (np.float64([0, 17, 255]) / 255, "uint8"),
        (np.int64([-3, 0, 1000]), "int16"),
        (np.float32([0.5, -1.25, 3]), "float16"),
        (np.float64([0.1, -2, 3]), "float32"),
        (np.float32([1e30, 0, 1]), "float32"),
    ],
)
def test_values_are_stored_in_their_smallest_exact_form(kit, values, form):
    np.save(kit.path("x.npy"), values[None])
    scoring = kit.prepare(VECTOR, data="x.npy").scoring
    assert kit.stored(scoring.inputs["x"].array).dtype == form
    assert kit.fed(scoring, VECTOR)["x"].tolist() == [values.astype(np.float32).tolist()]


def test_layouts_that_can_mean_one_thing_are_rearranged(kit):
    pixels = noise(5, 4, 4, 3)
    first = pixels.transpose(0, 3, 1, 2)
    last = [Tensor("image", "float32", [1, 4, 4, 3])]
    for given, inputs, keys, expected in [
        (pixels, COLOUR, {}, first),
        (np.asfortranarray(pixels), COLOUR, {}, first),
        (first, last, {}, pixels),
        (pixels, COLOUR, {"channels": "bgr"}, first[:, ::-1]),
        (pixels, last, {"channels": "bgr"}, pixels[..., ::-1]),
        (pixels[..., 0], COLOUR, {}, first[:, [0, 0, 0]]),
        (pixels[..., 0].reshape(5, 16), GREY, {}, first[:, :1]),
    ]:
        np.save(kit.path("x.npy"), given)
        np.testing.assert_array_equal(kit.values(inputs, data="x.npy", scale=1, **keys), expected)


def test_chunks_keep_samples_with_their_labels(kit, monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 7 * 16)
    np.savez(kit.path("d.npz"), image=shaded(range(100)), labels=np.arange(100))
    assert kit.labelled(data="d.npz") == {shade: shade for shade in range(100)}
    sample = kit.labelled(data="d.npz", samples=30)
    assert len(sample) == 30 and all(shade == label for shade, label in sample.items())


@pytest.mark.parametrize(
    ("array", "inputs", "words"),
    [
        (noise(2, 8, 8), GREY, "has shape 2x8x8, but input 'image' needs Nx1x4x4, with N samples first. Add --resize"),
        (noise(2, 48), COLOUR, "has shape 2x48, but input 'image' needs Nx3x4x4"),
        (np.zeros((0, 4, 4)), GREY, "holds no samples"),
        (np.full((2, 4, 4), np.nan), GREY, "holds NaN or infinity"),
        (np.array([{}, {}]), GREY, "holds object values"),
        (np.full((2, 6), 0.5), TOKENS[:1], "holds fractions"),
        (np.full((2, 6), 2**40), [Tensor("ids", "int32", [1, 6])], "takes int32"),
    ],
)
def test_arrays_that_do_not_suit_are_refused(kit, array, inputs, words):
    np.save(kit.path("x.npy"), array)
    assert words in kit.refusal(inputs, data="x.npy")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x-idx3-ubyte", "x-idx3-ubyte.gz"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.9])
def test_a_cut_file_is_named(kit, name, kept):
    pixels = noise(50, 4, 4)
    np.save(kit.path("x.npy"), pixels)
    np.savez(kit.path("x.npz"), pixels)
    kit.write("x-idx3-ubyte", idx_bytes(pixels))
    kit.write("x-idx3-ubyte.gz", idx_bytes(pixels))
    content = kit.path(name).read_bytes()
    kit.path(name).write_bytes(content[: int(len(content) * kept)])
    assert kit.refusal(data=name).startswith(f"{name} is damaged")
