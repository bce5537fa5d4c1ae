"""What the rows of a table have in common, and what really ran on each board."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from jetfleet.analysis.baselines import grouped
from jetfleet.analysis.columns import COLUMNS, KEYS, Column
from jetfleet.analysis.numbers import counted
from jetfleet.analysis.rows import Row

# Said once for each board, so they need a column only where they vary on a board.
_OF_A_BOARD = {"power_mode": attrgetter("device"), "processor": attrgetter("device", "runtime")}


def varying_keys(rows: Sequence[Row]) -> list[Column]:
    """The columns that tell rows apart."""

    def varies(name: str) -> bool:
        values = list(map(COLUMNS[name].read, rows))
        if name in ("runtime", "precision"):  # a board that was never asked has neither
            return len(set(values) - {None}) > 1
        if name not in _OF_A_BOARD:
            return len(set(values)) > 1
        places = map(_OF_A_BOARD[name], (row.case for row in rows))
        known = {(place, value) for place, value in zip(places, values, strict=True) if value is not None}
        return len(known) > len({place for place, _ in known})

    return [COLUMNS[name] for name in KEYS if varies(name)]


def title_of(rows: Sequence[Row]) -> str:
    runs = distinct(row.run_name for row in rows)
    return f"Run {runs[0]}" if len(runs) == 1 else f"Runs {', '.join(runs)}"


def heading_of(rows: Sequence[Row]) -> list[str]:
    finished = [row for row in rows if row.ok]
    repeats, scored = (_constant(finished, name) for name in ("repeats", "scored"))
    sensors = distinct(row.case.power and row.case.power.source for row in finished)
    batch = _constant(rows, "batch")
    shared = [
        _constant(rows, "model"),
        _constant(list(filter(COLUMNS["precision"].read, rows)), "precision"),
        batch and f"batch {batch}",
        _constant(rows, "options"),
        scored and f"scored on {scored} samples",
        repeats not in (None, "0", "1") and f"{repeats} repeats",
        sensors and f"power from {', '.join(sensors)}",
    ]
    boards = grouped(rows, lambda row: (row.case.device, _hardware(row)))
    alike: dict[str, list[str]] = {}
    for (device, hardware), own in boards.items():
        alike.setdefault(" · ".join(filter(None, [hardware, *_software(own)])), []).append(device)
    lines = [f"{', '.join(devices)}: {text or 'not started'}" for text, devices in alike.items()]
    return list(filter(None, [" · ".join(part for part in shared if isinstance(part, str)), *lines]))


def tally(rows: Sequence[Row]) -> str:
    statuses = grouped(rows, lambda row: row.case.status)
    return f"{counted(len(rows), 'case')}: {', '.join(f'{len(each):,} {name}' for name, each in statuses.items())}"


def distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _constant(rows: Sequence[Row], name: str) -> str | None:
    texts = set(map(COLUMNS[name].text, rows))
    return texts.pop() if len(texts) == 1 else None


def _hardware(row: Row) -> str:
    if row.facts is None:
        return ""
    hardware = row.facts.hardware
    release = f"JetPack {hardware.jetpack}" if hardware.jetpack else hardware.l4t and f"L4T {hardware.l4t}"
    machine = [hardware.module] if hardware.module else [hardware.gpu, hardware.cpu]
    return ", ".join(distinct([*machine, release, row.facts.image and f"in {row.facts.image.name}"]))


def _software(rows: Sequence[Row]) -> list[str]:
    finished = [row.case for row in rows if row.ok]
    modes = distinct(case.power_mode for case in finished)
    runtimes = distinct(
        case.engine and f"{case.runtime} {case.engine.version} on {case.engine.processor}" for case in finished
    )
    return [
        f"mode {modes[0]}" if len(modes) == 1 else "",
        *(runtimes or distinct(map(COLUMNS["runtime"].text, rows))),
        "power of the GPU alone" * any(case.power.source == "nvml" for case in finished if case.power),
    ]
