"""ctl profile"""

from pathlib import Path
from typing import Annotated

import typer

from jetfleet.cli.data_flags import DataFlags
from jetfleet.cli.execution_flags import ExecutionFlags
from jetfleet.cli.flags import BoardFlags, Json, given, with_flag_groups
from jetfleet.cli.model_flags import ModelFlags
from jetfleet.cli.state_flags import StateFlags

commands = typer.Typer()


@commands.command(rich_help_panel="Measure")
@with_flag_groups
def profile(
    *,
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Model files or names. Default: bench.yaml's, else the example."),
    ] = None,
    precision: Annotated[
        list[str] | None, typer.Option(metavar="fp32,fp16,int8", help="Default: all that are fast.")
    ] = None,
    batch: Annotated[list[str] | None, typer.Option(metavar="1,8", help="Default: the model's own, or 1.")] = None,
    runtime: Annotated[list[str] | None, typer.Option(metavar="NAME,...", help="Default: the best present.")] = None,
    duration: Annotated[str | None, typer.Option(metavar="SECONDS", help="Of the timing that comes first.")] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the slowest layers to show.")] = 15,
    traces: Annotated[Path, typer.Option(metavar="FOLDER", help="Each run's traces get a folder in it.")] = Path(
        "traces"
    ),
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read this instead of ./bench.yaml.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Queue for a busy board.")] = False,
    as_json: Json = False,
    boards: BoardFlags,
    model: ModelFlags,
    data: DataFlags,
    execution: ExecutionFlags,
    state: StateFlags,
) -> None:
    """Show where the time goes: by layer, in kernels, copies and the host, and in traces."""
    from jetfleet import profiles
    from jetfleet.bench import api, ending
    from jetfleet.bench.command_line import read_command

    typed = {"models": models, "precision": precision, "batch": batch, "runtime": runtime, "duration": duration}
    flags: dict[str, object] = {name: value for name, value in {**typed, "wait": wait}.items() if value}
    flags |= given(boards, model, data, execution, state) | {"profile": True, "repeat": 1}
    request, devices = read_command(flags, file)
    profiles.check_folder(traces)
    outcome = api.run_bench(request, devices)
    files, problems = profiles.fetch_traces(outcome.run, devices, traces / outcome.run.id)
    if not as_json:
        profiles.print_profiles(outcome.run, top)
    exit_code = ending.show_outcome(outcome._replace(problems=problems | outcome.problems), as_json)
    profiles.say_traces(files)
    raise typer.Exit(exit_code)
