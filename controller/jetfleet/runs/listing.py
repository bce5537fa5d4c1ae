"""The list of stored runs."""

import datetime
from typing import NamedTuple

from rich import box
from rich.table import Column, Table

from jetfleet.errors import InputError
from jetfleet.runs.file import read_run
from jetfleet.runs.folder import RunFolder, all_ids
from jetfleet.runs.record import Run
from jetfleet.runs.summary import count_cases, state_of
from jetfleet.terminal import out, plain, print_json, say

_STYLES = {"running": "green", "unfinished": "yellow", "cancelled": "yellow"}
_NAMES_SHOWN = 3


class Summary(NamedTuple):
    id: str
    started: str
    state: str
    cases: dict[str, int]  # by status
    devices: list[str]
    models: list[str]
    file: str


def list_runs(limit: int, as_json: bool) -> None:
    ids = all_ids()
    listed = []
    for folder in map(RunFolder, ids[-limit:]):
        try:
            listed.append(_summarise(folder, read_run(folder.file, raw=False)))
        except InputError as error:
            say(str(error), "yellow")
    if as_json:
        print_json({"runs": [summary._asdict() for summary in listed]})
        return
    if not ids:
        say("There are no runs yet. Start one with `ctl bench`.")
        return
    wide = _table(listed, narrow=False)
    fits = out.measure(wide, options=out.options.update_width(out.width + 1)).maximum <= out.width
    out.print(wide if fits else _table(listed, narrow=True))
    if len(ids) > len(ids[-limit:]):
        say(f"{len(ids) - limit} older; --limit 0 lists them all.", "dim")
    if any(summary.state == "unfinished" for summary in listed):
        say(
            "Boards may still be at work on an unfinished run: `ctl attach RUN` collects, `ctl resume RUN` completes.",
            "dim",
        )


def _summarise(folder: RunFolder, run: Run) -> Summary:
    devices, models = [device.name for device in run.devices], list(dict.fromkeys(case.model for case in run.cases))
    return Summary(run.id, run.started, state_of(folder, run), count_cases(run), devices, models, str(folder.file))


def _table(listed: list[Summary], narrow: bool) -> Table:
    """A narrow one has a line for each name, and leaves the time to the run's id."""
    between = "\n" if narrow else ", "
    columns = {
        "run": [plain(each.id, "bold") for each in listed],
        "started": [
            plain(f"{datetime.datetime.fromisoformat(each.started).astimezone():%b %d %H:%M}") for each in listed
        ],
        "state": [plain(each.state, _STYLES.get(each.state, "")) for each in listed],
        "cases": [plain(between.join(f"{n} {status}" for status, n in each.cases.items() if n)) for each in listed],
        "boards": [plain(between.join(_some(each.devices))) for each in listed],
        "models": [plain(between.join(_some(each.models))) for each in listed],
    }
    if narrow:
        del columns["started"]
    headings = (Column(name, overflow="fold", no_wrap=name not in ("boards", "models")) for name in columns)
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    return table


def _some(names: list[str]) -> list[str]:
    more = len(names) - _NAMES_SHOWN
    return names[:_NAMES_SHOWN] + ([f"+{more}"] if more > 0 else [])
