from pathlib import Path

import pytest

from jetfleet.bench.settings import Request
from jetfleet.errors import InputError


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab").mkdir()

    def load(text, **flags):
        file = tmp_path / "lab/bench.yaml"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Request.of(flags, file).settings()

    return load


def test_flags_override_a_model_which_overrides_the_top_level(settings):
    text = "mean: 1\nstd: 1\nscale: 1\nmodels:\n  - {path: a.onnx, mean: 2, std: 2}\n  - b.onnx\n"
    a, b = settings(text, mean="3").models
    assert (a.mean, a.std, a.scale) == ([3], [2], 1)
    assert (b.mean, b.std, b.scale) == ([3], [1], 1)


def test_paths_are_relative_to_where_they_were_typed(settings, tmp_path):
    [model] = settings("models: a.onnx\ncalib: few\n", data="all").models
    assert (model.path, model.calib, model.data) == (tmp_path / "lab/a.onnx", tmp_path / "lab/few", tmp_path / "all")


def test_other_data_does_not_inherit_labels(settings):
    text = "data: a\nlabels: a.csv\nmodels: [a.onnx, {path: b.onnx, data: b}]\n"
    assert [model.labels and model.labels.name for model in settings(text).models] == ["a.csv", None]
    assert [model.labels for model in settings(text, data="c").models] == [None, None]


def test_a_model_on_the_command_line_keeps_its_options_from_the_file(settings, tmp_path):
    (tmp_path / "lab/a.onnx").touch()
    text = "models:\n  - {path: a.onnx, mean: 2}\n  - {path: b.onnx, name: big, mean: 3}\n"
    chosen = settings(text, models=["lab/../lab/a.onnx", "big", "c.onnx"]).models
    assert [(Path(model.path).name, model.mean) for model in chosen] == [
        ("a.onnx", [2]),
        ("b.onnx", [3]),
        ("c.onnx", None),
    ]


def test_boards_on_the_command_line_replace_the_files_choice(settings):
    chosen = settings("all_devices: true\ntag: lab\n", devices=["nano"])
    assert (chosen.devices, chosen.tag, chosen.all_devices) == (["nano"], [], False)


def test_models_that_share_a_name_get_longer_ones(settings):
    models = settings("models: [a/model.onnx, b/model.onnx, net.onnx, net.pt, other.onnx]").models
    assert [model.display_name for model in models] == ["a/model", "b/model", "net.onnx", "net.pt", "other"]
    with pytest.raises(InputError, match="own `name:`"):
        settings("models: [{path: a.onnx, mean: 1}, {path: a.onnx, mean: 2}]")


@pytest.mark.parametrize(
    "text",
    [
        "precision: [fp16, int8]\nbatch: [1, 8]\nduration: 2\n",
        "precision: FP16, INT8\r\nbatch: 1,8\r\nduration: 2 s\r\n",
        "\ufeff---\nprecision:\n- half\n- int8\nbatch: '1, 8,'\nduration: 2.0s  # long enough\nruntime:\n",
        "precision: fp16,int8\nbatch: [01, 08]\nduration: 2\n".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(settings, text):
    read = settings(text)
    assert (read.precision, read.batch, read.duration, read.runtime) == (["fp16", "int8"], [1, 8], 2, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("batch: 1\nbatch: 2\n", "line 2: 'batch' appears twice"),
        ("- a.onnx\n", "line 1: should be 'key: value' pairs"),
        ("models:\n  - a.onnx\n  - data: d\n", "line 3, models.path: this key is required"),
        ("\nbatch:\n  - 1\n  - eight\n", "line 4, batch: should be a whole number"),
        ("batch: [2,048]\n", "line 1, batch: '048' is no batch size"),
        ("boards: [orin]\n", "did you mean 'devices'?"),
        ("models:\n  - path: a.onnx\n    batch: 8\n", "line 3, models.batch: this key holds for the whole file"),
        ("path: a.onnx\n", "line 1, path: this key does not belong here"),
        ("models:\n  - a.onnx:\n      data: d\n", "`- path: FILE`"),
        ("duration: .inf\n", "line 1, duration"),
        ("models:\n\t- a.onnx\n", "line 2: not valid YAML"),
        ("a: " + "[" * 5000, "nested deeper than 20 levels"),
        ("# " + "x" * (1 << 20), "limit of 1 MiB"),
        (
            "a: &a [1]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 20}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)),
            "aliases",
        ),
        (b"name: caf\xe9\n", "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_names_the_place(settings, text, message):
    with pytest.raises(InputError) as refusal:
        settings(text)
    assert message in str(refusal.value)


def test_a_tilde_is_no_value_and_not_the_home_folder(settings):
    read = settings("models: a.onnx\ndata: ~\ncalib: ~\nduration: ~\nlabels: ~/labels.csv\n")
    [model] = read.models
    assert (model.data, model.calib, read.duration, model.labels) == (None, None, None, Path.home() / "labels.csv")


def test_a_model_that_is_named_twice_is_measured_once(settings):
    assert [model.display_name for model in settings("", models=["a.onnx", "b.onnx", "a.onnx"]).models] == ["a", "b"]


def test_a_file_and_a_flag_that_clash(settings):
    with pytest.raises(InputError, match="--rate paces one stream"):
        settings("streams: 2\n", rate="30")
