"""`ctl reboot`."""

from typing import Annotated

import typer

from jetfleet.cli.flags import AllDevices, DeviceNames, Json, Tags

commands = typer.Typer()


@commands.command(rich_help_panel="Boards")
def reboot(
    names: DeviceNames = None,
    tags: Tags = None,
    all_devices: AllDevices = False,
    wait: Annotated[bool, typer.Option("--wait", help="If a board is in use, queue behind that.")] = False,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="How long a board may stay away.")] = 300,
    as_json: Json = False,
) -> None:
    """Restart boards that nobody is using, and wait until they are back."""
    from functools import partial

    from jetfleet import inventory
    from jetfleet.board import Board, on_each_with_progress
    from jetfleet.errors import CtlError, Exit
    from jetfleet.progress import BoardProgress
    from jetfleet.reboot import reboot as reboot_board
    from jetfleet.terminal import print_json, say

    devices = inventory.select(names, tags, all_devices)
    if all_devices and "local" not in (names or []):
        devices = [device for device in devices if device.host]

    def restart(board: Board, progress: BoardProgress) -> float:
        return reboot_board(board, wait, partial(progress.update, board.device.name), timeout)

    outcomes = on_each_with_progress(devices, restart)

    results: list[dict[str, object]] = []
    worst = Exit.DONE
    for device, outcome in zip(devices, outcomes, strict=True):
        if isinstance(outcome, CtlError):
            say(f"{device.name}: {outcome}", "red")
            results.append({"name": device.name, "back_after_s": None, "error": str(outcome)})
            worst = max(worst, outcome.exit_code)
        else:
            say(f"{device.name}: back after {outcome:.0f} s")
            results.append({"name": device.name, "back_after_s": outcome, "error": None})
    if as_json:
        print_json({"devices": results})
    raise typer.Exit(worst)
