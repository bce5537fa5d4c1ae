"""What bench, attach and resume print when they end."""

import sys
from pathlib import Path

from jetfleet.bench.fleet import Outcome
from jetfleet.errors import Exit
from jetfleet.runs.file import run_bytes
from jetfleet.runs.record import Run
from jetfleet.terminal import say
from jetfleet.user_files import writing


def show_outcome(outcome: Outcome, as_json: bool, output: Path | None = None) -> Exit:
    run = outcome.run
    try:
        if as_json:
            _print_json(run)
        elif any(case.status != "pending" for case in run.cases) and not _only_started(outcome):
            from jetfleet.table import print_run

            print_run(run)
    finally:  # whoever reads the table may leave early, as `head` does
        if output:
            with writing(output) as file:
                file.writelines(run_bytes(run))
    _say_problems(outcome)
    stopped = {case.device for case in run.cases if case.status == "pending"}.difference(outcome.running)
    if outcome.running:
        say(f"Run {run.id} goes on on {', '.join(outcome.running)}. `ctl attach {run.id}` follows it.")
    if stopped:
        say(f"Run {run.id} is unfinished. `ctl resume {run.id}` runs what is missing.")
    elif not outcome.running:
        say(f"Saved as run {run.id}." + (" `ctl logs last` has the boards' output." if _has_failed(run) else ""), "dim")
    return outcome.exit_code


def show_plan(outcome: Outcome, as_json: bool) -> Exit:
    if as_json:
        _print_json(outcome.run)
    else:
        _print_plan(outcome)
    _say_problems(outcome)
    return outcome.exit_code


def _print_plan(outcome: Outcome) -> None:
    from jetfleet.analysis.rows import rows_of
    from jetfleet.table import print_sheet
    from jetfleet.table.plan import plan_sheet

    if rows := [row for row in rows_of([outcome.run]) if row.case.device not in outcome.problems]:
        print_sheet(plan_sheet(rows))


def _only_started(outcome: Outcome) -> bool:
    return bool(outcome.running) and not outcome.problems


def _has_failed(run: Run) -> bool:
    return any(case.status == "failed" for case in run.cases)


def _say_problems(outcome: Outcome) -> None:
    for name, problem in outcome.problems.items():
        say(f"error: {name}: {problem}", "red")
    if {case.status for case in outcome.run.cases} == {"skipped"}:
        say(f"error: nothing could run: {outcome.run.cases[0].reason}", "red")


def _print_json(run: Run) -> None:
    sys.stdout.buffer.writelines(run_bytes(run))
    sys.stdout.buffer.flush()
