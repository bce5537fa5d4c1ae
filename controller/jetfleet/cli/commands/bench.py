"""ctl bench"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from jetfleet.cli.data_flags import DataFlags
from jetfleet.cli.execution_flags import ExecutionFlags
from jetfleet.cli.flags import BoardFlags, Json, Output, given, with_flag_groups
from jetfleet.cli.model_flags import ModelFlags
from jetfleet.cli.state_flags import StateFlags

commands = typer.Typer()


def _option(panel: str, metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel)


@dataclass
class MatrixFlags:
    precision: Annotated[
        list[str] | None, _option("Cases", "fp32,fp16,int8", "Default: all that are fast on each board.")
    ] = None
    batch: Annotated[list[str] | None, _option("Cases", "1,8", "Default: the model's own, or 1.")] = None
    runtime: Annotated[
        list[str] | None,
        _option("Cases", "NAME,...", "tensorrt, torch, onnxruntime, trtexec, tensorflow, tf-trt. Default: the best."),
    ] = None
    duration: Annotated[
        str | None, _option("Cases", "SECONDS", "Measure each case for so long. Default: until it is stable.")
    ] = None
    repeat: Annotated[str | None, _option("Cases", "N", "Measure each case in N fresh processes.")] = None


@dataclass
class PatienceFlags:
    wait: Annotated[bool | None, typer.Option("--wait", help="Queue for a busy board.", rich_help_panel="Boards")] = (
        None
    )
    timeout: Annotated[
        str | None, _option("Boards", "SECONDS", "Fail a case whose build or scoring takes longer. Default: 3600.")
    ] = None
    reconnect: Annotated[
        str | None, _option("Boards", "SECONDS", "Wait so long for a board that has gone silent. Default: 180.")
    ] = None


@commands.command(rich_help_panel="Measure")
@with_flag_groups
def bench(
    *,
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Model files or names. Default: bench.yaml's, else the example."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read this instead of ./bench.yaml.")
    ] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Show the cases and the skips; build nothing.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Start the boards and return.")] = False,
    run_file: Output = None,
    as_json: Json = False,
    boards: BoardFlags,
    matrix: MatrixFlags,
    patience: PatienceFlags,
    model: ModelFlags,
    data: DataFlags,
    execution: ExecutionFlags,
    state: StateFlags,
) -> None:
    """Measure latency, accuracy and energy: models × precisions × batches × runtimes × boards."""
    from jetfleet.bench import api, ending
    from jetfleet.bench.command_line import read_command
    from jetfleet.user_files import check_output

    flags = given(boards, matrix, patience, model, data, execution, state) | ({"models": models} if models else {})
    check_output(run_file)
    request, devices = read_command(flags, file)
    if plan:
        raise typer.Exit(ending.show_plan(api.plan_bench(request, devices), as_json))
    raise typer.Exit(ending.show_outcome(api.run_bench(request, devices, detach=detach), as_json, run_file))
