"""What people type after `ctl bench`, and the names that they save files under."""

from unittest import mock

import pytest

from jetfleet.bench.command_line import read_command
from jetfleet.bench.plan import survey
from jetfleet.bench.settings import BenchSettings
from jetfleet.errors import InputError
from jetfleet_agent.container import Contents
from jetfleet_agent.records.facts import Facts, Library
from jetfleet_agent.records.hardware import Hardware

INVENTORY = "devices:\n  orin: {host: orin.example, tags: [lab]}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def test_files_that_end_in_yml_are_read(tmp_path):
    (tmp_path / "bench.yml").write_text("models: net.onnx\nall_devices: true\n")
    (tmp_path / "devices.yml").write_text(INVENTORY)
    request, devices = read_command({})
    assert [model.display_name for model in request.settings().models] == ["net"]
    assert [device.name for device in devices] == ["orin"]


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        ({"models": ["orin"]}, "-d orin"),
        ({"models": ["8"]}, "--batch 1,8"),
        ({"models": ["INT8"]}, "--precision fp16,int8"),
        ({"models": ["sweep.yaml"]}, "-f sweep.yaml"),
        ({"devices": ["lab"]}, "--tag lab"),
        ({"batch": ["2,048"]}, "write 2048"),
        ({"batch": ["1 8"]}, "a whole number, or several with commas between, not '1 8'"),
        ({"duration": "500ms"}, "such as 2 or 0.5, not '500ms'"),
    ],
)
def test_a_slip_gets_its_fix(tmp_path, flags, fix):
    (tmp_path / "devices.yaml").write_text(INVENTORY)
    (tmp_path / "sweep.yaml").touch()
    with pytest.raises(InputError) as refusal:
        read_command(flags)
    assert fix in str(refusal.value)


def test_a_model_may_be_called_as_a_board_is(tmp_path):
    (tmp_path / "devices.yaml").write_text(INVENTORY)
    (tmp_path / "bench.yaml").write_text("models: [{path: a.onnx, name: orin}]\n")
    [model] = read_command({"models": ["orin"]})[0].settings().models
    assert model.path == tmp_path / "a.onnx"


def test_all_of_no_boards_is_this_machine_and_says_so(capsys):
    assert [device.name for device in read_command({"all_devices": True})[1]] == ["local"]
    assert "There are no boards in" in capsys.readouterr().err


def test_no_library_in_an_image_is_tried_twice():
    asked = []

    def look_inside(handler, request, report):
        asked.extend(request.libraries)
        return Contents(None, None, dict.fromkeys(request.libraries, Library(problem="not installed")))

    board = mock.Mock(agent=mock.Mock(call=look_inside))
    board.facts.return_value = Facts(mock.Mock(Hardware), "orin", "boot", "3.10", None, {}, None)
    facts = survey(board, BenchSettings(image="bare:1"))
    assert asked == list(facts.libraries) == ["tensorrt", "tensorrt_rtx", "pycuda", "trtexec", "onnxruntime", "torch"]
