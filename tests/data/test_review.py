"""The example network on real Fashion-MNIST images, with data that would give a plausible but wrong accuracy."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from jetfleet import example
from jetfleet.data.review import review
from jetfleet.errors import InputError
from jetfleet_agent.records.model import Tensor

EXAMPLE = Path(*example.__path__)
NAMES = [name.replace("/", " ") for name in (EXAMPLE / "classes.txt").read_text().splitlines()]
INPUTS = [Tensor("image", "float32", [50, 1, 28, 28])]


@pytest.fixture(scope="module")
def network():
    session = onnxruntime.InferenceSession(EXAMPLE / "model.onnx")
    return lambda image: {"logits": session.run(None, {"image": image})[0]}


def reviewed(kit, network, **keys):
    prepared = kit.prepare([INPUTS[0]._replace(shape=[1, 1, 28, 28])], **keys)
    review(kit.entry(**keys), prepared, INPUTS, kit.cache, lambda inputs: network(**inputs))


def save_by_class(kit, names):
    with np.load(EXAMPLE / "test.npz") as arrays:
        for index, (image, label) in enumerate(zip(arrays["image"][:200], arrays["labels"], strict=False)):
            if label < len(names):
                Image.fromarray(image.reshape(28, 28)).save(kit.path(f"d/{names[label]}/{index}.png"))


def test_undeclared_preprocessing_passes_only_if_it_suits_the_model(kit, network):
    reviewed(kit, network, data=EXAMPLE / "test.npz")
    with pytest.raises(InputError, match=r"dividing pixels by 255 does not suit this model.*with --(mean|preprocess)"):
        reviewed(kit, lambda image: network(image * np.float32(0.353) + np.float32(0.286)), data=EXAMPLE / "test.npz")


def test_pixels_saved_as_floats_pass_only_if_they_suit_the_model(kit, network):
    with np.load(EXAMPLE / "test.npz") as arrays:
        np.savez(kit.path("whole.npz"), image=np.float32(arrays["image"]), labels=arrays["labels"])
        np.savez(kit.path("unit.npz"), image=arrays["image"] / 255, labels=arrays["labels"])
    with pytest.raises(InputError, match=r"as they are does not suit this model.*with --preprocess unit"):
        reviewed(kit, network, data="whole.npz")
    with pytest.raises(InputError, match="with --preprocess keras"):
        reviewed(kit, lambda image: network((image + 1) / 2), data="unit.npz")
    reviewed(kit, network, data="unit.npz")


def test_named_folders_pass_only_in_the_models_order(kit, network):
    save_by_class(kit, NAMES)
    with pytest.raises(InputError, match="takes most of 'Ankle boot' for class 9, not 0"):
        reviewed(kit, network, data="d", preprocess="unit")
    alphabetical = np.argsort(NAMES)
    reviewed(kit, lambda image: {"y": network(image)["logits"][:, alphabetical]}, data="d", preprocess="unit")
    kit.write("classes.txt", "\n".join(NAMES))
    reviewed(kit, network, data="d", classes="classes.txt", preprocess="unit")


def test_another_order_is_seen_in_a_model_that_confuses_two_classes(kit, network):
    save_by_class(kit, NAMES)
    never_a_shirt = np.float32([-1000 * (name == "Shirt") for name in NAMES])
    with pytest.raises(InputError, match="does not number its classes alphabetically"):
        reviewed(kit, lambda image: {"y": network(image)["logits"] + never_a_shirt}, data="d", preprocess="unit")


def test_an_absent_class_folder_is_refused(kit, network):
    save_by_class(kit, NAMES[:9])
    with pytest.raises(InputError, match=r"the data names 9 classes .* but the model has 10"):
        reviewed(kit, network, data="d")


def test_a_class_list_with_a_heading_is_refused(kit, network):
    save_by_class(kit, NAMES)
    kit.write("classes.txt", "\n".join(["Articles", *NAMES]))
    with pytest.raises(InputError, match="has 11 names, but the model has 10 classes"):
        reviewed(kit, network, data="d", classes="classes.txt")


def test_an_unknown_output_is_refused(kit, network):
    with pytest.raises(InputError, match="no output 'scores'; give --class-output one of: logits"):
        reviewed(kit, network, data=EXAMPLE / "test.npz", class_output="scores")


def test_labels_that_leave_out_a_background_class_are_refused(kit, network):
    def with_background(image):
        return {"y": np.pad(network(image)["logits"], [(0, 0), (1, 0)], constant_values=-100)}

    with pytest.raises(InputError, match="it takes label 0 for class 1"):
        reviewed(kit, with_background, data=EXAMPLE / "test.npz", preprocess="unit")


def test_numeric_folders_that_training_sorted_as_text_are_refused_until_listed(kit, network):
    as_text = sorted(map(str, range(12)))
    save_by_class(kit, as_text[:10])

    def twelve(image):
        return {"y": np.pad(network(image)["logits"], [(0, 0), (0, 2)], constant_values=-100)}

    with pytest.raises(InputError, match="it takes label 2 for class 4"):
        reviewed(kit, twelve, data="d", preprocess="unit")
    kit.write("classes.txt", "\n".join(as_text))
    reviewed(kit, twelve, data="d", classes="classes.txt", preprocess="unit")


def test_a_sorted_list_of_the_models_classes_is_refused(kit, network):
    save_by_class(kit, NAMES)
    kit.write("classes.txt", "\n".join(sorted(NAMES)))
    with pytest.raises(InputError, match="not numbered as the model's classes are"):
        reviewed(kit, network, data="d", classes="classes.txt", preprocess="unit")


def test_a_poor_model_is_measured(kit, network):
    noise = np.random.RandomState(0)

    def poor(image):
        return {"y": network(image)["logits"] + noise.normal(0, 30, (len(image), 10))}

    assert reviewed(kit, poor, data=EXAMPLE / "test.npz", preprocess="unit") is None


def test_an_untrained_model_on_skewed_labels_is_measured(kit):
    np.savez(kit.path("d.npz"), image=np.zeros((200, 28, 28)), labels=[2] * 190 + [0, 1, 3, 4, 5] * 2)
    assert reviewed(kit, lambda image: {"y": np.eye(7)[[3] * len(image)]}, data="d.npz", preprocess="raw") is None


def test_one_score_is_tried_on_two_named_folders(kit, network):
    def is_a_trouser(image):
        return {"y": np.diff(network(image)["logits"][:, :2])}

    save_by_class(kit, ["top", "trouser"])
    assert kit.prepare([INPUTS[0]._replace(shape=[1, 1, 28, 28])], data="d").scoring.binary
    reviewed(kit, is_a_trouser, data="d", preprocess="unit")
    kit.path("d/top").rename(kit.path("d/vest"))
    with pytest.raises(InputError, match="takes most of 'trouser' for class 1, not 0"):
        reviewed(kit, is_a_trouser, data="d", preprocess="unit")
