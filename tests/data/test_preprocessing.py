"""The values that reach the model, against torchvision's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms
from torchvision.datasets.folder import pil_loader

from jetfleet.data.decoder import fit
from jetfleet.data.geometry import Geometry
from jetfleet_agent.records.model import Tensor
from tests.data.kit import COLOUR, GREY, codes, noise, shaded

IMAGENET = [Tensor("image", "float32", [1, 3, 224, 224])]
NORMALISE = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
EVALUATION = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor(), NORMALISE])
sides = st.integers(1, 60)


@pytest.mark.parametrize("size", [(375, 500), (500, 333), (224, 224), (60, 97)])
def test_the_imagenet_preset_equals_torchvision(kit, size):
    Image.fromarray(noise(*size, 3)).save(kit.path("a.jpg"))
    expected = EVALUATION(pil_loader(kit.path("a.jpg")))
    np.testing.assert_array_equal(kit.values(IMAGENET, data="a.jpg", preprocess="ImageNet")[0], expected)


@given(
    size=st.tuples(sides, sides),
    crop=st.tuples(sides, sides),
    resize=st.none() | st.lists(sides, min_size=1, max_size=2),
    interpolation=st.sampled_from(["nearest", "bilinear", "bicubic", "lanczos"]),
)
def test_any_resize_and_crop_equals_torchvision(size, crop, resize, interpolation):
    expected = image = Image.fromarray(noise(*size, 3))
    if resize:
        expected = transforms.Resize(resize, transforms.InterpolationMode(interpolation))(image)
    geometry = Geometry(*crop, 3, False, False, resize, False, interpolation)
    assert fit(image, geometry, 3) == transforms.CenterCrop(crop)(expected).tobytes()


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *((mode, "a.png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        *((mode, "a.JPG") for mode in ("L", "CMYK")),
        *(("RGB", f"a.{suffix}") for suffix in ("bmp", "gif", "tiff", "webp", "ppm")),
    ],
)
def test_odd_images_equal_torchvision(kit, mode, name):
    Image.fromarray(noise(4, 4, 4)).convert("RGB" if mode in ("P", "CMYK") else mode).convert(mode).save(kit.path(name))
    loaded = pil_loader(kit.path(name))
    np.testing.assert_array_equal(kit.values(COLOUR, data=name)[0], transforms.ToTensor()(loaded))
    np.testing.assert_array_equal(kit.values(GREY, data=name)[0], transforms.ToTensor()(transforms.Grayscale()(loaded)))


def test_sixteen_bit_grey_keeps_its_shades(kit):
    Image.fromarray(noise(4, 4).astype(np.uint16) * 257).save(kit.path("a.png"))
    np.testing.assert_array_equal(kit.values(data="a.png", scale=1)[0, 0], noise(4, 4))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tiff", "a.webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_exif_rotation_is_applied_once(kit, name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = noise(4, 4)
    Image.fromarray(pixels).save(kit.path(name), exif=exif, quality=100, lossless=True)
    np.testing.assert_allclose(kit.values(data=name, scale=1)[0, 0], np.rot90(pixels, turns), atol=2)


def test_grey_images_are_stored_in_one_channel_unless_a_colour_one_is_among_them(kit):
    kit.images({f"d/{shade}.png": shade for shade in range(1, 120)})
    assert kit.stored(kit.prepare(COLOUR, data="d").scoring.inputs["image"].array).shape == (119, 1, 4, 4)
    Image.new("RGB", (4, 4), (200, 201, 202)).save(kit.path("d/colour.png"))
    pixels = kit.values(COLOUR, data="d", scale=1)[:, :, 0, 0].tolist()
    assert sorted(pixels) == [[shade] * 3 for shade in range(1, 120)] + [[200, 201, 202]]


def test_the_mnist_preset_equals_torchvision(kit):
    pixels = np.arange(256, dtype=np.uint8).reshape(16, 4, 4)
    np.save(kit.path("x.npy"), pixels)
    steps = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.1307], [0.3081])])
    np.testing.assert_array_equal(kit.values(data="x.npy", preprocess="mnist"), np.stack([*map(steps, pixels)]))


@pytest.mark.parametrize("source", ["a.png", "x.npy"])
def test_the_keras_and_caffe_presets(kit, source):
    pixels = noise(4, 4, 3)
    Image.fromarray(pixels).save(kit.path("a.png"))
    np.save(kit.path("x.npy"), pixels[None])
    last = [Tensor("image", "float32", [1, 4, 4, 3])]
    np.testing.assert_array_equal(kit.values(last, data=source, preprocess="keras")[0], np.float32(pixels) / 127.5 - 1)
    expected = np.float32(pixels[..., ::-1]) - np.float32([103.939, 116.779, 123.68])
    np.testing.assert_array_equal(kit.values(last, data=source, preprocess="caffe")[0], expected)


def test_arrays_of_pixels_are_resized_as_images_are(kit):
    pixels = noise(2, 32, 32, 3)
    np.save(kit.path("x.npy"), pixels)
    expected = np.stack([EVALUATION(Image.fromarray(each)) for each in pixels])
    np.testing.assert_array_equal(kit.values(IMAGENET, data="x.npy", preprocess="imagenet"), expected)


def test_a_letterbox_keeps_the_shape_and_pads_with_grey(kit):
    Image.new("L", (16, 8), 255).save(kit.path("a.png"))
    assert (kit.values(data="a.png", preprocess="yolo")[0, 0, :, 0] * 255).round().tolist() == [114, 255, 255, 114]


def test_other_input_types_get_the_same_values(kit):
    np.save(kit.path("x.npy"), shaded([51]))
    half, whole = (Tensor("image", dtype, [1, 1, 4, 4]) for dtype in ("float16", "uint8"))
    assert (kit.values([half], data="x.npy") == np.float16(0.2)).all()
    assert (kit.values([whole], data="x.npy") == 51).all()


def test_a_mask_beside_the_image_is_all_ones(kit):
    kit.images({"a.png": 51})
    inputs = [*COLOUR, Tensor("pixel_mask", "int64", [1, 2, 2])]
    assert kit.fed(kit.prepare(inputs, data="a.png").scoring, inputs)["pixel_mask"].tolist() == [[[1, 1], [1, 1]]]


def test_what_was_assumed_is_said(kit):
    Image.new("L", (8, 8)).save(kit.path("d/0/a.png"))
    assert codes(kit.prepare(data="d").notices) == ["resize-assumed", "preprocessing-assumed"]
    assert kit.prepare(data="d", resize=4, preprocess="unit").notices == []


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mean": "123.675,116.28,103.53"}, "these look like values from 0 to 255"),
        ({"mean": "0,5"}, "mean has 2 values"),
        ({"std": "0"}, "std: should be greater than 0"),
        ({"scale": "255"}, "write 1/255"),
        ({"crop": "8"}, "crop is 8, but input 'image' takes 4x4"),
        ({"resize": "2"}, "resize is 2, smaller than"),
        ({"resize": "big"}, "should be pixels"),
        ({"preprocess": "cifar"}, "'imagenet'"),
    ],
)
def test_preprocessing_that_cannot_be_meant_is_refused(kit, keys, words):
    kit.images({"a.png": 1})
    assert words in kit.refusal(COLOUR, data="a.png", **keys)


@pytest.mark.parametrize("preset", ["mnist", "unit", "keras"])
def test_a_preset_does_not_normalise_a_second_time(kit, preset):
    np.save(kit.path("x.npy"), np.linspace(-0.4, 2.8, 16, dtype=np.float32).reshape(1, 4, 4))
    assert "it is normalised already" in kit.refusal(data="x.npy", preprocess=preset)
    assert kit.values(data="x.npy", preprocess="raw").min() == np.float32(-0.4)


@pytest.mark.parametrize(
    ("lowest", "keys"),
    [
        (-1, {"preprocess": "raw"}),
        (0, {"preprocess": "raw"}),
        (0, {"preprocess": "unit"}),
        (0, {"preprocess": "mnist", "scale": 1, "mean": 0, "std": 1}),
    ],
)
def test_small_values_stay_as_they_are_when_so_declared(kit, lowest, keys):
    values = np.linspace(lowest, 1.001, 16, dtype=np.float32).reshape(1, 1, 4, 4)
    np.save(kit.path("x.npy"), values)
    np.testing.assert_array_equal(kit.values(data="x.npy", **keys), values)


def test_grey_images_take_a_mean_for_each_channel(kit):
    kit.images({"d/a.png": 51})
    fed = kit.values(COLOUR, data="d", mean="0.1,0.2,0.3", std="0.1,0.2,0.4")
    np.testing.assert_allclose(fed[0, :, 0, 0], [1, 0, -0.25], atol=1e-6)


def test_bytes_of_zero_and_one_are_not_taken_for_pixels(kit):
    np.save(kit.path("flags.npy"), np.eye(3, 6, dtype=np.uint8))
    np.testing.assert_array_equal(kit.values([Tensor("x", "float32", [1, 6])], data="flags.npy"), np.eye(3, 6))


@pytest.mark.parametrize("shape", [(3, 20, 30), (20, 30, 3)])
def test_a_batch_that_threads_share_is_normalised_by_channel_in_either_layout(kit, shape):
    pixels, along = noise(400, *shape), [-1, 1, 1] if shape[0] == 3 else [-1]
    np.save(kit.path("pixels.npy"), pixels)
    mean, std = np.float32([0.1, 0.2, 0.3]).reshape(along), np.float32([0.5, 0.25, 0.4]).reshape(along)
    inputs = [Tensor("image", "float32", [1, *shape])]
    fed = kit.values(inputs, data="pixels.npy", mean="0.1,0.2,0.3", std="0.5,0.25,0.4")
    expected = (pixels.astype(np.float32) / 255 - mean) / std
    assert sorted(map(bytes, fed)) == sorted(map(bytes, expected))
