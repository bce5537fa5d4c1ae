"""The commands and the Python API, on run files alone."""

import json
import os
from xml.etree import ElementTree

import pytest

from jetfleet import results
from tests.results.made_up import case, fleet, profiled, run, save, three_precisions, unfinished

STEADY = {"repeats": (0.997, 1.0, 1.003)}


@pytest.fixture
def files(ctl):
    for name, made in {
        "base": run(*three_precisions(**STEADY)),
        "slower": run(*three_precisions(**STEADY)[:2], case(6.0, top1=0.902, precision="int8", **STEADY), id="slower"),
        "fleet": fleet(),
    }.items():
        save(ctl.folder / f"{name}.json", made)
    return ctl.folder


def store(ctl, made):
    folder = ctl.home / ".local/share/jetfleet/runs" / made.id
    folder.mkdir(parents=True)
    save(folder / "run.json", made)


def test_show_several_runs_filtered_sorted_and_with_chosen_columns(ctl, files):
    flags = ["--where", "precision=int8", "--sort", "-p50", "--columns", "p50,speedup", "--baseline", "3"]
    lines = [line.split() for line in ctl("show", "base.json", "slower.json", *flags).stdout.splitlines()]
    at = lines.index(["6", "slower", "6.00", "0.833×"])
    assert lines[at + 1] == ["3", "20270104-060000-aaaaaa", "5.00", "base"]


def test_show_one_case_at_80_columns(ctl):
    save(ctl.folder / "run.json", run(case(), profiled(**STEADY)))
    text = ctl("show", "run.json", "--case", 2, env={"COLUMNS": "80"}).stdout
    assert max(map(len, text.splitlines())) <= 80
    for part in ("e" * 50, "VDD_IN 10.0 W", "Repeats", "Latency", "█", "power (W)", "Slowest of 40 layers", "conv39"):
        assert part in text


def test_show_json_is_a_run_file_of_the_chosen_rows(ctl, files):
    (files / "part.json").write_text(ctl("show", "fleet.json", "--where", "device=tx2", "--json").stdout)
    assert results.load(files / "part.json").cases == fleet().cases[:12]
    both = json.loads(ctl("show", "base.json", "slower.json", "--json").stdout)
    assert [len(each["cases"]) for each in both["runs"]] == [3, 3]


def test_show_imports_nothing_heavy(ctl, files):
    imported = ctl("show", "base.json", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert [name for name in ("numpy", "jinja2", "vl_convert", "paramiko", "onnx") if name in imported] == []


def test_compare_exit_codes_and_files(ctl, files):
    assert "PASS: 3 pass" in ctl("compare", "slower.json", "base.json").stdout
    outputs = ["--markdown", "ci/gate.md", "--junit", "ci/gate.xml", "--json"]
    answer = json.loads(
        ctl("compare", "base.json", "slower.json", "--max-slowdown", "5%", *outputs, exit_code=4).stdout
    )
    assert [each["outcome"] for each in answer["cases"]] == ["pass", "pass", "regression"]
    assert answer["cases"][2]["figures"]["p50"]["change"] == 20
    assert "REGRESSION: 1 regression, 2 pass" in (files / "ci/gate.md").read_text()
    assert ElementTree.parse(files / "ci/gate.xml").find("testsuite").get("failures") == "1"
    assert "INCONCLUSIVE" in ctl("compare", "base.json", "slower.json", "--max-slowdown", "20", exit_code=5).stdout


def test_best(ctl, files):
    question = ["best", "base.json", "--by", "energy", "--max-p99", "20ms", "--max-accuracy-drop"]
    assert json.loads(ctl(*question, "1", "--json").stdout)["best"]["precision"] == "int8"
    text = ctl(*question, "0.5").stdout
    assert all(part in text for part in ("Best: row 2,", "fails p99<=20ms", "fails accuracy_change>=-0.5"))
    assert "No row meets the limits" in ctl(*question, "0", exit_code=1).stdout


def test_export_by_ending_or_to_stdout(ctl, files):
    ctl("export", "fleet.json", "-o", "out.CSV")
    assert (files / "out.CSV").read_text("utf-8-sig") == ctl("export", "fleet.json").stdout
    ctl("export", "fleet.json", "-o", "out.tex", "--pivot", "device")
    assert "& tx2 & xavier01 & orin" in (files / "out.tex").read_text()
    ctl("export", "fleet.json", "-o", "out.svg", "--figure", "sensors", "--case", 3)
    assert "power (W)" in (files / "out.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show", "there are no runs yet"),
        ("show base.json --case 9", "# is 1, 2, 3"),
        ("show base.json --pivot p50", "--pivot takes one of"),
        ("compare base.json slower.json --max-slowdown 0.05", "could be 0.05% or 5%"),
        ("compare base.json slower.json --max-slowdown -5%", "without a sign"),
        ("export base.json -o out.xlsx", "end the name in .csv"),
        ("export base.json -o base.json/out.csv", "cannot write"),
        ("export base.json -o slower.json", "is a run file"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(ctl, files, arguments, message):
    before = {path: path.read_bytes() for path in files.iterdir()}
    assert message in ctl(*arguments.split(), exit_code=2).stderr
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_completion(ctl):
    (ctl.folder / "devices.yaml").write_text("devices:\n  orin: {host: 127.0.0.1}\n  tx2: {host: 127.0.0.2}\n")
    store(ctl, fleet())

    def offered(line):
        words = {"_CTL_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return ctl(env=words).stdout.split()

    assert offered("ctl show 2027") == ["20270104-060000-aaaaaa"]
    assert offered("ctl bench -d o") == ["orin"]
    assert offered("ctl show --sort device,-thr") == ["device,-throughput", "device,-throughput_margin"]
    (ctl.folder / "devices.yaml").write_text("devices: [")
    assert offered("ctl bench -d o") == []


def test_the_python_api(files):
    loaded = results.load(files / "fleet.json", where="model=resnet50", sort="energy")
    frame = loaded.dataframe()
    assert frame.loc[13, "p50_ms"] == loaded.records("p50")[frame.index.get_loc(13)]["p50_ms"] == pytest.approx(14.3)
    assert frame.map_pct.dtype == frame.energy_mj.dtype == float
    assert frame.energy_mj.isna().sum() == 3
    assert [len(samples) for samples in results.latencies(loaded.cases[0])] == [300] * 3
    assert loaded.best("energy", require="p99<5").best.number == 29
    assert results.compare(files / "base.json", files / "slower.json", {"p50": 25}).outcome == "pass"


def test_a_run_file_does_not_replace_a_model(ctl):
    (ctl.folder / "m.onnx").write_bytes(b"weights")
    assert "is no run file" in ctl("bench", "-o", "m.onnx", exit_code=2).stderr
    assert (ctl.folder / "m.onnx").read_bytes() == b"weights"


@pytest.mark.parametrize("command", ["bench", "doctor local --deep", "bundle local"])
def test_no_output_replaces_other_json_or_a_device(ctl, command):
    (ctl.folder / "annotations.json").write_text('{"images": []}')
    os.mkfifo(ctl.folder / "pipe")
    assert "exists and is no" in ctl(*command.split(), "-o", "annotations.json", exit_code=2).stderr
    assert "cannot write pipe" in ctl(*command.split(), "-o", "pipe", exit_code=2).stderr


def test_an_export_replaces_no_run_file_whatever_the_order_of_its_keys(ctl, files):
    (files / "kept.json").write_text('{"format": 1, "cases": [], "id": "x"}')
    assert "is a run file" in ctl("export", "base.json", "-o", "kept.json", exit_code=2).stderr


@pytest.mark.parametrize("columns", ["80", "100", "160"])
def test_the_list_of_runs_keeps_names_and_counts_whole(ctl, columns):
    made = run(case(), unfinished("pending", None, device="orin-nano-02", model="mobilenetv3_large"))
    store(ctl, made)
    listed = ctl("runs", env={"COLUMNS": columns}).stdout
    for whole in (made.id, "1 ok", "1 pending", "xavier01", "orin-nano-02", "mobilenetv3_large"):
        assert whole in listed
