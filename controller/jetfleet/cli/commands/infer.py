"""ctl infer"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jetfleet.cli.data_flags import CalibrationFlags, PreprocessingFlags
from jetfleet.cli.flags import BoardFlags, Json, given, with_flag_groups
from jetfleet.cli.model_flags import ModelFlags

if TYPE_CHECKING:
    from jetfleet.infer import Guess, Inference
    from jetfleet.runs.record import Case

commands = typer.Typer()


@commands.command(rich_help_panel="Measure")
@with_flag_groups
def infer(
    *,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model's file, or its name.")],
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image, or an .npy or .npz with one sample.")],
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many classes or boxes to show.")] = 5,
    precision: Annotated[list[str] | None, typer.Option(metavar="fp32,fp16,int8", help="Default: fp32.")] = None,
    runtime: Annotated[list[str] | None, typer.Option(metavar="NAME,...", help="Default: the best present.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Queue for a busy board.")] = False,
    as_json: Json = False,
    boards: BoardFlags,
    options: ModelFlags,
    steps: PreprocessingFlags,
    calibration: CalibrationFlags,
) -> None:
    """Run one image through a model on a board, and print its top classes."""
    from jetfleet.bench.command_line import read_command
    from jetfleet.infer import infer
    from jetfleet.terminal import print_json, say

    flags = {"models": [model], "precision": precision or [], "runtime": runtime or [], "wait": wait}
    flags |= given(boards, options, steps, calibration)
    request, devices = read_command(flags)
    inference = infer(request, image, devices, top)
    cases = inference.outcome.run.cases
    if as_json:
        warnings = [notice._asdict() for notice in inference.notices]
        print_json({"cases": [_as_json(case, inference) for case in cases], "warnings": warnings})
    for case in cases:
        title = f"{case.device}: {case.model}, {case.runtime} {case.precision}"
        if case.status in ("failed", "skipped"):
            say(f"{title} {case.status}: {case.reason}", "red" if case.status == "failed" else "yellow")
        elif case.status == "ok" and not as_json:
            _print_guesses(title, inference.of(case))
    for notice in inference.notices:
        say(f"warning: {notice.message}", "yellow")
    for name, problem in inference.outcome.problems.items():
        say(f"error: {name}: {problem}", "red")
    raise typer.Exit(inference.outcome.exit_code)


def _as_json(case: "Case", inference: "Inference") -> dict[str, Any]:
    keys = ("device", "model", "runtime", "precision", "status", "reason")
    top = [
        {"class": each.number, "name": each.name, "score": each.score, "box": each.box} for each in inference.of(case)
    ]
    return {key: getattr(case, key) for key in keys} | {"top": top}


def _print_guesses(title: str, guesses: list["Guess"]) -> None:
    from rich.table import Column, Table

    from jetfleet.terminal import out, plain

    out.print(plain(title, "bold"))
    if not guesses:
        out.print("  nothing was found")
        return
    columns = {
        "score": [f"{each.score:.1%}" if each.score is not None else "" for each in guesses],
        "class": [str(each.number) for each in guesses],
        "name": [each.name or "" for each in guesses],
        "left, top, right, bottom": [", ".join(str(round(corner)) for corner in each.box or []) for each in guesses],
    }
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    headings = (
        Column(each, justify="right" if each in ("score", "class") else "left", overflow="fold") for each in shown
    )
    table = Table(*headings, box=None, header_style="dim")
    for row in zip(*shown.values(), strict=True):
        table.add_row(*map(plain, row))
    out.print(table)
