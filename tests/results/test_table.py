import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from jetfleet.analysis.numbers import share, significant
from jetfleet_agent.records.data import Accuracy
from jetfleet_agent.records.execution import Deadlines, Execution
from jetfleet_agent.records.notice import Notice
from jetfleet_agent.records.telemetry import BoardState
from tests.results.made_up import OVER_CURRENT, case, fleet, run, three_precisions, unfinished
from tests.results.reading import cells, names, notes, rendered, sheet_of


def test_three_rows_at_80_columns():
    assert rendered(sheet_of(run(*three_precisions())), 80).splitlines() == [
        "Run 20270104-060000-aaaaaa",
        "resnet50 · batch 1 · scored on 10,000 samples · power from jtop",
        "xavier01: AGX Xavier, JetPack 5.1.2 · mode MAXN · tensorrt 8.5.2 on cuda",
        "",
        "           p50   p99   GPU  samples  speed  size  top-1      Δ  power  mJ per",
        "#  prec.    ms    ms    ms    per s    -up    MB      %    pts      W  sample",
        "─────────────────────────────────────────────────────────────────────────────",
        "1  fp32   20.0  24.0  18.0     50.0   base   102  91.20   0.00   10.0     200",
        "2  fp16   8.00  9.60  7.20      125  2.50×  51.0  91.18  -0.02   10.0    80.0",
        "3  int8   5.00  6.00  4.50      200  4.00×  26.0  90.20  -1.00   10.0    50.0",
        "",
        "Speed-up and accuracy change (Δ) are against row 1.",
    ]


@pytest.mark.parametrize("width", [50, 60, 72, 80, 100, 120, 160, 240])
def test_a_fleet_fits_and_loses_no_number(width):
    sheet = sheet_of(fleet())
    lines = rendered(sheet, width).splitlines()
    assert max(map(cell_len, lines)) <= width
    for index, number in enumerate(cells(sheet, "#")):
        words = " ".join(line for line in lines if line.split()[:1] == [number]).split()
        figures = [field.cells[index].text for field in sheet.fields if field.numeric and field.role == "figure"]
        assert set(filter(None, figures)) <= set(words)


def test_a_board_that_never_answered_adds_a_row_and_no_column():
    made = run(case(), unfinished("pending", "cannot reach it", "gone", runtime="default", precision="default"))
    made = made._replace(devices=[made.devices[0], made.devices[1]._replace(facts=None)])
    text = rendered(sheet_of(made), 80)
    assert "resnet50 · fp32 · batch 1" in text and "gone: not started" in text
    assert not re.search("default|runtime|prec", text)


def test_a_wide_terminal_has_one_table_and_a_narrow_one_subheadings():
    sheet = sheet_of(fleet(), where=["#<37"])
    assert re.search(r"^13 +xavier01 +resnet50 +fp32 +1 +14\.3 .* 356$", rendered(sheet, 160), re.MULTILINE)
    assert "\nxavier01 · resnet50\n13 " in rendered(sheet, 80)


@given(st.lists(st.text(min_size=1, max_size=90), min_size=2, max_size=3, unique=True), st.integers(60, 170))
def test_any_names_fit_and_bring_no_escape_code(models, width):
    text = rendered(sheet_of(run(*(case(123.0, model=model) for model in models))), width)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert max(map(cell_len, text.split("\n"))) <= width
    assert text.count(" 123") >= len(models)


def test_a_long_name_is_folded_whole():
    text = rendered(sheet_of(run(case(model="x" * 150), case(model="[red]y[/]"))), 80)
    assert text.count("x") >= 150
    assert "[red]y[/]" in text


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.03351, "0.0335"), (9.996, "10.0"), (999.7, "1,000"), (1234567.8, "1,234,568"), (2e-6, "2.0e-06")],
)
def test_numbers_have_three_digits_or_all_before_the_point(value, text):
    assert significant(value) == text


def test_a_share_is_never_rounded_to_all_or_none():
    assert [share(each) for each in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_missing_power_has_a_reason_and_is_never_zero():
    partly = sheet_of(run(case(), case(watts=None, precision="fp16")))
    assert cells(partly, "energy") == ["100", "–"]
    assert "a No power or energy: NVML answers no power query" in notes(partly)
    wholly = sheet_of(run(*three_precisions(watts=None)))
    assert "energy" not in names(wholly)
    assert notes(wholly).count("No power or energy: NVML answers no power query") == 1


def test_a_failed_row_shows_no_figure_even_if_it_has_some():
    sheet = sheet_of(run(case(), case(1.0, precision="fp16", status="failed", reason="an output is NaN")))
    assert [field.cells[1].text for field in sheet.fields if field.cells[1].text] == ["2", "fp16", "failed", "a"]
    assert "a Failed: an output is NaN" in notes(sheet)


def test_a_run_where_nothing_finished_says_why():
    text = rendered(sheet_of(run(unfinished("skipped", "no fast int8"), unfinished("pending", None, batch=8))))
    assert "Skipped: no fast int8" in text
    assert "pending" in text


def test_a_flagged_baseline_marks_every_figure_that_rests_on_it():
    flagged = run(case(20.0, warnings=[OVER_CURRENT]), case(10.0, precision="fp16"))
    assert cells(sheet_of(flagged), "note") == ["a", "b"]
    filtered = sheet_of(flagged, where=["precision=fp16"])
    assert cells(filtered, "speedup") == ["2.00×"]
    assert cells(filtered, "accuracy_change") == ["0.00"]  # the supply does not change answers
    assert "a Compared with a flagged row: row 1 has over-current" in notes(filtered)


def test_an_unknown_warning_flags_and_an_advisory_one_does_not():
    made = run(case(warnings=[Notice("new-kind", "x")]), case(batch=2, warnings=[Notice("no-jtop", "y")]))
    assert notes(sheet_of(made)).startswith("a Flagged new-kind: x\nb Note no-jtop: y")


def test_warnings_that_differ_only_in_a_figure_share_a_note():
    seen = ["1.3 cores in int8", "12 cores in int8", "12 cores in int4"]
    sheet = sheet_of(run(*(case(model=text, warnings=[Notice("other-load", text)]) for text in seen)))
    assert cells(sheet, "note") == ["a", "a", "b"]
    assert "a Flagged other-load, as in row 1: 1.3 cores in int8" in notes(sheet)


def test_drift_stands_in_for_accuracy_and_map_for_top1():
    unlabelled = sheet_of(run(case(top1=None)))
    assert cells(unlabelled, "drift") == ["0.12"]
    assert "No accuracy: the data has no labels" in notes(unlabelled)
    scores = {"fp32": 0.42, "int8": 0.4}
    detector = sheet_of(
        run(*(case(precision=name, accuracy=Accuracy(None, None, 500, scores[name])) for name in scores))
    )
    assert cells(detector, "map") == ["42.00", "40.00"]
    assert cells(detector, "accuracy_change") == ["0.00", "-2.00"]
    assert "top1" not in names(detector)


def test_the_interval_comes_from_the_repeats():
    # The logarithms have a deviation of 0.0200, and t for two degrees of freedom is 4.303.
    assert cells(sheet_of(run(case(repeats=(0.98, 1, 1.02)), case(batch=2))), "p50_margin") == ["±5.1", "–"]


def test_what_was_obtained_shows_where_it_is_not_what_was_asked():
    engine = case().engine
    sheet = sheet_of(
        run(
            case(engine=engine._replace(precisions={"fp32": 1.0})),
            case(precision="int8", engine=engine._replace(precisions={"int8": 0.4, "fp16": 0.6})),
            case(execution=Execution(dla=1), engine=engine._replace(placement={"dla": 0.8, "gpu": 0.2})),
        )
    )
    assert cells(sheet, "obtained") == ["", "40% int8", "80% DLA"]
    assert cells(sheet, "options") == ["", "", "DLA 1"]


def test_the_mode_shown_is_the_one_read_back():
    sheet = sheet_of(run(case(power_mode="15W"), case(power_mode="30W", state=BoardState("max"))))
    assert cells(sheet, "power_mode") == ["15W", "30W"]


def test_one_runtime_on_two_processors_gets_a_column():
    made = run(case(), case(precision="int8", engine=case().engine._replace(processor="cpu")))
    assert cells(sheet_of(made), "processor") == ["cuda", "cpu"]


def test_at_a_fixed_rate_deadlines_show_and_speed_up_goes_by_latency():
    paced = {"execution": Execution(rate=30), "throughput": 30.0}
    slow, fast = case(40.0, deadlines=Deadlines(200, 50), **paced), case(10.0, precision="fp16", **paced)
    sheet = sheet_of(run(slow, fast._replace(deadlines=Deadlines(200, 0))))
    assert cells(sheet, "missed") == ["25.0", "0"]
    assert cells(sheet, "speedup") == ["base", "4.00×"]


def test_the_difference_from_trtexec():
    made = run(case(10.3), case(10.0, runtime="trtexec"), case(5.0, precision="fp16"))
    assert cells(sheet_of(made), "vs_trtexec") == ["+3.0", "–", "–"]
