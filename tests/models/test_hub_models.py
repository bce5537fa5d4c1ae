"""Real models from Hugging Face, held against their own libraries with their own preprocessing."""

import json

import huggingface_hub
import numpy as np
import pytest
import torch
from PIL import Image

from jetfleet.cache import Cache
from jetfleet.data.selection import shuffled
from jetfleet.models.entry import ModelEntry
from jetfleet.models.prepared import prepare_model
from jetfleet_agent.samples import Samples
from jetfleet_agent.torch_source import build_module, flatten_outputs
from tests.models.kit import build_with_rtx, distance, refusal, save_pixels

pytestmark = pytest.mark.filterwarnings("ignore")

SENTENCES = ["A board measures its own power.", "Short.", "Tokens past the end of a sentence are masked out, always."]
COUNT = len(SENTENCES)


def pictures(folder, size):
    """Smooth and coloured, so that a wrong crop, filter or channel order moves the outputs. In the packed order."""
    folder.mkdir()
    generator = np.random.default_rng(0)
    made = [Image.fromarray(generator.integers(0, 256, (9, 9, 3), np.uint8)).resize(size) for _ in range(COUNT)]
    for index, each in enumerate(made):
        each.save(folder / f"{index}.png")
    return [made[index] for index in shuffled(COUNT)]


def from_timm(name, folder):
    import timm

    module = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    return folder / "data", {"output": module(torch.stack([*map(transform, pictures(folder / "data", (320, 260)))]))}


def from_vision(name, folder):
    import transformers

    detects = "detr" in name
    kind = transformers.AutoModelForObjectDetection if detects else transformers.AutoModelForImageClassification
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    inputs = processor(pictures(folder / "data", (400, 400) if detects else (320, 260)), return_tensors="pt")
    outputs = kind.from_pretrained(name)(**inputs)
    return folder / "data", {key: outputs[key] for key in ("logits", "pred_boxes") if key in outputs}


def from_text(name, folder):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(SENTENCES, padding="max_length", max_length=128, return_tensors="pt")
    assert len(inputs) == 3
    np.savez(folder / "data.npz", **inputs)
    as_packed = {key: each[shuffled(COUNT)] for key, each in inputs.items()}
    return folder / "data.npz", dict(transformers.AutoModel.from_pretrained(name)(**as_packed))


def slow(*parameters):
    return pytest.param(*parameters, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])


@pytest.mark.parametrize(
    ("name", "own_library"),
    [
        ("timm:resnet18.a1_in1k", from_timm),
        ("hf:sentence-transformers/all-MiniLM-L6-v2", from_text),
        slow("timm:resnet50.a1_in1k", from_timm),
        slow("hf:google/vit-base-patch16-224", from_vision),
        slow("hf:facebook/detr-resnet-50", from_vision),
    ],
)
def test_it_matches_its_own_library_on_a_board_and_builds(conversions, ctl, boards, name, own_library):
    with torch.no_grad():
        data, expected = own_library(name.partition(":")[2], ctl.folder)
    cache = Cache(ctl.home / ".cache/jetfleet")
    model = prepare_model(ModelEntry(path=name, data=data), cache)
    reference = np.load(cache.path(model.reference.outputs))
    assert list(reference) == list(expected)
    from_library = max(distance(reference[key], each.numpy()) for key, each in expected.items())
    assert from_library < 1e-4

    boards.start("agx-orin")
    boards.enroll(ctl)
    arguments = [name, "--data", data, "--all-devices", "--precision=fp32", "--batch=2", "--duration=0.1", "--json"]
    (case,) = json.loads(ctl("bench", *arguments, env={"HF_HOME": huggingface_hub.constants.HF_HOME}).stdout)["cases"]
    assert (case["status"], case["drift"]["samples"]) == ("ok", COUNT)
    assert case["drift"]["relative_error"] < 1e-4
    print(f"{name}: host {from_library:.1e} from its library, board {case['drift']['relative_error']:.1e} from host")

    assert build_with_rtx(model, "fp32", 1, cache)[1] == {"FLOAT"}
    assert build_with_rtx(model, "fp16", 1, cache)[1] == {"HALF"}
    if name.startswith("timm:"):
        assert build_with_rtx(model, "int8-tensorrt", 1, cache)[1] == {"INT8"}
    if "logits" in expected or "output" in expected:
        assert "detr" in name or model.data.class_names[0].startswith("n01440764 tench")

    rebuilt = build_module(cache.path(model.torch.source), model.torch.class_name).eval()
    rebuilt.load_state_dict({key: torch.tensor(each) for key, each in np.load(cache.path(model.torch.weights)).items()})
    buffers = {each.name: np.empty(each.shape, each.dtype) for each in model.inputs(1)}
    Samples(cache, model.data.scoring).fill(0, buffers)
    with torch.no_grad():
        outputs = flatten_outputs(rebuilt(*map(torch.tensor, buffers.values())))
    assert max(distance(a.numpy(), b[:1].numpy()) for a, b in zip(outputs, expected.values(), strict=True)) < 1e-4


@pytest.fixture
def folder(tmp_path):
    """As `save_pretrained` leaves a fine-tuned model."""
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.ViTConfig(image_size=8, patch_size=4, id2label={0: "pear", 1: "apple"}, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "fruit")
    steps = {"size": {"height": 8, "width": 8}, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.5] * 3, "resample": 3}
    (tmp_path / "fruit/preprocessor_config.json").write_text(json.dumps(steps))
    return tmp_path / "fruit"


def test_what_was_published_fills_only_the_steps_left_open(conversions, prepare, tmp_path, folder):
    pictures(tmp_path / "images", (20, 10))
    np.savez(tmp_path / "prepared.npz", pixel_values=np.full((2, 3, 8, 8), -0.5, np.float32))

    def steps(**options):
        entry = prepare(folder, **options).entry
        return entry.resize, entry.interpolation, entry.mean

    assert steps(data=tmp_path / "images") == ([8, 8], "bicubic", [0.1, 0.2, 0.3])
    assert steps(data=tmp_path / "images", resize="12") == ([12], None, [0.1, 0.2, 0.3])
    assert steps(data=tmp_path / "images", preprocess="unit") == ([8, 8], "bicubic", None)
    assert steps(data=save_pixels(tmp_path / "pixels.npz")) == (None, None, [0.1, 0.2, 0.3])
    assert steps(data=tmp_path / "prepared.npz") == (None, None, None)
    assert steps(data=tmp_path / "images", calib=tmp_path / "pixels.npz") == ([8, 8], "bicubic", [0.1, 0.2, 0.3])
    assert prepare(folder, data=tmp_path / "images").data.class_names == ["pear", "apple"]
    assert len(conversions) == 1


@pytest.mark.parametrize("grey", [np.uint8(51), np.float32(51), np.float32(0.2)])
def test_pixels_in_any_type_get_the_published_normalisation(conversions, prepare, cache, tmp_path, folder, grey):
    np.savez(tmp_path / "d.npz", pixel_values=np.full((1, 3, 8, 8), grey))
    fed = np.empty((1, 3, 8, 8), np.float32)
    Samples(cache, prepare(folder, data=tmp_path / "d.npz").data.scoring).fill(0, {"pixel_values": fed})
    np.testing.assert_allclose(fed[0, :, 0, 0], [0.2, 0, -0.2], atol=1e-6)


def test_a_model_that_brings_code_or_lacks_weights_is_refused(conversions, prepare, tmp_path, folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    assert "which would be random" in refusal(prepare, folder)
    own = {"architectures": ["Fruit"], "auto_map": {"AutoModel": "fruit.Fruit"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    assert "code from a hub is not run" in refusal(prepare, folder)


def test_a_name_that_timm_does_not_know(conversions, prepare):
    assert "Unknown model (resnet_18). Check the name" in refusal(prepare, "timm:resnet_18")
