"""What each board is, and whether it is free."""

from typing import Any

from rich import box
from rich.table import Table

from jetfleet.board import Board, on_each
from jetfleet.errors import BoardBusy, CtlError, Exit
from jetfleet.inventory import Device
from jetfleet.terminal import out, plain, print_json, say, working
from jetfleet_agent.records.facts import Facts, Library

_COLUMNS = {"name": "name", "module": "module", "jetpack": "JetPack", "l4t": "L4T", "python": "Python"}
_COLUMNS |= {"tensorrt": "TensorRT", "power_mode": "mode", "tags": "tags", "state": "state"}


def show_devices(devices: list[Device], as_json: bool) -> Exit:
    with working("ask the boards"):
        answers = on_each(devices, _ask)
    rows = [_describe(device, answer) for device, answer in zip(devices, answers, strict=True)]
    if as_json:
        print_json({"devices": rows})
    else:
        _print_table(rows)
    for row in rows:
        if row["problem"]:
            say(f"{row['name']}: {row['problem']}", "yellow" if row["reachable"] else "red")
        if row["holder"] and not as_json:
            say(f"{row['name']}: held by {row['holder']['text']}", "yellow")
    return Exit.DONE if all(row["reachable"] for row in rows) else Exit.UNREACHABLE


def _ask(board: Board) -> Facts:
    try:
        return board.facts(["tensorrt"])
    except BoardBusy:
        untried = Library(problem="tensorrt was not tried, since that would show in the holder's figures")
        return board.facts()._replace(libraries={"tensorrt": untried})


def _describe(device: Device, answer: Facts | CtlError) -> dict[str, Any]:
    row: dict[str, Any] = {"name": device.name, "host": device.host, "tags": list(device.tags)}
    row |= dict.fromkeys(["module", "gpu", "l4t", "jetpack", "python", "cuda", "tensorrt", "power_mode", "holder"])
    if isinstance(answer, CtlError):
        return row | {"reachable": False, "problem": str(answer)}
    hardware, tensorrt = answer.hardware, answer.libraries.get("tensorrt")
    row |= {key: getattr(hardware, key) for key in ("module", "gpu", "l4t", "jetpack", "power_mode")}
    return row | {
        "reachable": True,
        "python": answer.python,
        "cuda": answer.cuda,
        "tensorrt": tensorrt and tensorrt.version,
        "holder": answer.holder and answer.holder._asdict() | {"text": answer.holder.describe()},
        "problem": tensorrt.problem if tensorrt and hardware.module else None,
    }


def _print_table(rows: list[dict[str, Any]]) -> None:
    cells = [
        row | {"module": row["module"] or row["gpu"], "tags": ",".join(row["tags"]), "state": _state(row)}
        for row in rows
    ]
    shown = [key for key in _COLUMNS if any(row[key] for row in cells)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for key in shown:
        table.add_column(_COLUMNS[key], overflow="fold")
    for row in cells:
        styles = {"name": "bold", "state": {"free": "green", "busy": "yellow"}.get(row["state"], "red")}
        table.add_row(*(plain(row[key] or "-", styles.get(key, "")) for key in shown))
    out.print(table)


def _state(row: dict[str, Any]) -> str:
    return "unreachable" if not row["reachable"] else "busy" if row["holder"] else "free"
