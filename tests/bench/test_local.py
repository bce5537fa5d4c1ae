import json
import os
import pty
import re
import subprocess

import pytest

from tests.bench.kit import QUICK, as_json, statuses, stored_run, tiny_model
from tests.support.doubles import install_tensorrt


def imported(ctl, *arguments):
    stderr = ctl(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip() for line in stderr.splitlines() if line.startswith("import time")}


def test_a_bare_bench_runs_the_example_and_says_with_what(ctl):
    done = ctl("bench", "--duration", "0.1", "-o", "copy.json")

    assert "using onnxruntime" in done.stderr
    assert re.search(r"fp32 .* 91\.30", done.stdout)
    run = stored_run(ctl)
    assert run == json.loads((ctl.folder / "copy.json").read_bytes())
    fp32, int8 = run["cases"]
    assert [(case["precision"], case["status"]) for case in run["cases"]] == [("fp32", "ok"), ("int8", "ok")]
    assert int8["size_bytes"] < fp32["size_bytes"] / 3
    assert abs(int8["accuracy"]["top1"] - fp32["accuracy"]["top1"]) < 0.01
    assert fp32["power"] is None
    assert set(fp32["missing"]) == {"power", "gpu_ms"}

    assert not imported(ctl, "bench", "--duration", "0.05") & {"numpy", "onnx", "onnxruntime", "paramiko", "PIL"}


def test_help_imports_nothing_heavy(ctl):
    assert not imported(ctl, "--help") & {"numpy", "onnx", "pydantic", "paramiko", "ruamel.yaml", "jetfleet_agent"}


def test_the_plan_gives_reasons_and_touches_nothing(ctl):
    model = tiny_model(ctl.folder / "tiny.onnx")
    matrix = ("--runtime", "onnxruntime,tensorrt", "--precision", "fp32,fp16", "--precision", "int8")

    plan = as_json(ctl, "bench", model, *matrix, "--plan")

    assert statuses(plan) == ["pending"] + ["skipped"] * 5
    assert "no fast fp16" in plan["cases"][1]["reason"]
    assert "--calib" in plan["cases"][2]["reason"]
    assert "tensorrt is not installed" in plan["cases"][3]["reason"]
    table = ctl("bench", model, *matrix, "--plan", env={"COLUMNS": "80"}).stdout
    assert "1 to run, 5 skipped" in table
    assert re.search(r"2 +onnxruntime +fp16 +skip +a\n", table)
    assert "a  Skipped: onnxruntime runs on the CPU here, where it has no fast fp16\n" in table
    assert not stored_run(ctl)["cases"]
    assert not (ctl.home / ".jetfleet/blobs").exists()


def test_a_run_of_nothing_but_skips_fails(ctl):
    done = ctl("bench", tiny_model(ctl.folder / "tiny.onnx"), "--runtime", "tensorrt", exit_code=1)
    assert "nothing could run: tensorrt is not installed" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "bench_yaml", "expected"),
    [
        (["gone.onnx"], None, "gone.onnx: no such file"),
        (["broken.onnx"], None, "broken.onnx"),
        (["tiny.onnx", "--shape", "x=1x5"], None, "tiny.onnx"),
        (["tiny.onnx", "--batch", "0"], None, "--batch: should be greater than or equal to 1"),
        (["tiny.onnx", "--precision", "fp8"], None, "should be fp32, fp16 or int8, not 'fp8'"),
        (["tiny.onnx", "-d", "nano"], None, "there is no board named 'nano'"),
        (["tiny.onnx", "-d", ""], None, "there is no board named ''"),
        (["tiny.onnx", "-o", "nowhere/run.json"], None, "cannot write nowhere/run.json"),
        (["--batch", ",".join(map(str, range(1, 1000)))], None, "2,997 cases for each board, past the limit of 2,000"),
        (["-f", "other.yaml"], None, "other.yaml: No such file"),
        ([], "models: [tiny.onnx\nbatch: 1\n", "bench.yaml, line 2: not valid YAML"),
        ([], "models: [tiny.onnx]\nprecisions: fp32\n", "line 2, precisions: unknown key; did you mean 'precision'?"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_run(ctl, arguments, bench_yaml, expected):
    model = tiny_model(ctl.folder / "tiny.onnx")
    (ctl.folder / "broken.onnx").write_bytes(model.read_bytes()[:40])
    if bench_yaml:
        (ctl.folder / "bench.yaml").write_text(bench_yaml)

    done = ctl("bench", *arguments, exit_code=2)

    assert expected in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert not stored_run(ctl)["cases"]


def test_the_run_file_is_written_although_nobody_reads_the_table(ctl):
    with ctl.start("bench", tiny_model(ctl.folder / "tiny.onnx"), *QUICK, "-o", "copy.json") as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()

    assert statuses(json.loads((ctl.folder / "copy.json").read_bytes())) == ["ok"]
    assert "fp32" in ctl("show", "copy.json", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_host_that_cannot_store_the_run_says_where(ctl):
    model = tiny_model(ctl.folder / "tiny.onnx")
    said = ctl("bench", model, *QUICK, env={"XDG_DATA_HOME": str(model)}, exit_code=1).stderr
    assert re.fullmatch(rf"error: {model}/jetfleet/runs/\S+: Not a directory\n", said)


def test_ctrl_c_while_ctl_loads(ctl, tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")
    assert ctl("bench", env={"PYTHONPATH": str(tmp_path)}, exit_code=130).stderr == ""


def test_a_terminal_gets_live_progress_and_names_stay_text(ctl):
    ours, theirs = pty.openpty()
    model = tiny_model(ctl.folder / "[bold]$(touch x)\x1b[2J.onnx")
    options = {"stdout": theirs, "stderr": theirs, "stdin": subprocess.DEVNULL, "env": {"TERM": "xterm"}}
    with ctl.start("bench", model, *QUICK, "--duration", "0.5", **options) as process:
        os.close(theirs)
        screen = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                screen += terminal.read(65536)

    assert process.returncode == 0
    assert re.search(rb"0:0\d.*measure \[bold\]\$\(touch x\)\\x1b\[2J", screen)
    assert b"\x1b[2J" not in screen
    assert not (ctl.folder / "x").exists()


def test_fetch_gives_the_very_engine_that_was_measured(ctl, tmp_path):
    ctl.env["PYTHONPATH"] = str(install_tensorrt(tmp_path / "site", "8.5.2.2"))
    model = tiny_model(ctl.folder / "tiny.onnx")
    run = as_json(ctl, "bench", model, "--precision", "fp32", "--batch", "1,2", "--duration", "0.05")
    engine = run["cases"][1]["engine"]

    [fetched] = as_json(ctl, "fetch", "--batch", "2", "-o", "engines")["engines"]

    assert fetched["file"] == f"engines/tiny-local-fp32-b2-{engine['sha256'][:8]}.engine"
    assert (ctl.folder / fetched["file"]).read_bytes() == (ctl.home / ".jetfleet" / engine["file"]).read_bytes()
    assert "It has batch 1, 2" in ctl("fetch", "--batch", "3", exit_code=2).stderr
    (ctl.home / ".jetfleet" / engine["file"]).write_bytes(b"another build")
    assert "built again since" in ctl("fetch", "--batch", "2", exit_code=1).stderr
    ctl("gc", "local", "--keep-engines")
    ctl("fetch", "--batch", "1")
    ctl("gc", "local")
    assert "no longer on the board" in ctl("fetch", "--batch", "1", exit_code=1).stderr
