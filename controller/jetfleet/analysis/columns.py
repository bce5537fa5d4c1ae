"""Every column, defined once for the table, filters, exports, the report and the Python API."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from jetfleet.analysis.numbers import share, signed, significant
from jetfleet.analysis.rows import Row
from jetfleet.analysis.spread import spread_of
from jetfleet.errors import InputError
from jetfleet.runs.record import UNDECIDED, Case

Value = str | int | float | bool | None

_SUFFIXES = {"ms": "_ms", "%": "_pct", "points": "_points", "W": "_w", "mJ": "_mj", "MB": "_mb", "s": "_s"}
_SUFFIXES |= {"MHz": "_mhz", "°C": "_c", "samples/s": "_per_s", "samples/J": "_per_j"}


class Column(NamedTuple):
    name: str  # as typed
    title: str
    read: Callable[[Row], Value]
    unit: str = ""
    format: Callable[[Any], str] = str
    better: Literal["lower", "higher"] | None = None
    numeric: bool = False
    source: str = ""  # the key of Case.missing that says why there is no value
    header: tuple[str, str] | None = None  # where the title over the unit would be too wide

    @property
    def field(self) -> str:
        """The name with its unit, for formats that have no other place for one."""
        return "number" if self.name == "#" else self.name + _SUFFIXES.get(self.unit, "")

    @property
    def label(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def text(self, row: Row) -> str | None:
        value = self.read(row)
        return None if value is None else self.format(value)


def _figure(name: str, title: str, unit: str, read: Callable[[Row], float | None], **more: Any) -> Column:
    """A case that did not finish has no figures, whatever it measured before it failed."""
    return Column(name, title, lambda row: read(row) if row.ok else None, unit, significant, numeric=True)._replace(
        **more
    )


def _at(record: str, name: str, scale: float = 1) -> Callable[[Row], Any]:
    def read(row: Row) -> Any:
        value = getattr(getattr(row.case, record), name, None)
        return value if value is None or scale == 1 else _scaled(value, scale)

    return read


def _scaled(value: float | None, scale: float) -> float | None:
    """Without the last bit's error, by which 91.2% less 90.2% would be more than one point."""
    return None if value is None else float(f"{value * scale:.12g}")


def _margin(name: str) -> Callable[[Row], float | None]:
    def read(row: Row) -> float | None:
        spread = spread_of([getattr(repeat, name) for repeat in row.case.per_repeat])
        return spread and 100 * spread.margin

    return read


def _speed(case: Case) -> float | None:
    """At a fixed rate, the throughput is the rate's and only the latency says how fast the case is."""
    if case.execution.rate is None:
        return case.throughput
    return case.batch / case.latency_ms.p50 if case.latency_ms and case.latency_ms.p50 else None


def _speedup(row: Row) -> float | None:
    own, base = _speed(row.case), row.baseline and _speed(row.baseline.case)
    return own / base if own and base else None


def _accuracy_change(row: Row) -> float | None:
    own, base = row.accuracy, row.reference.accuracy if row.reference else None
    return None if own is None or base is None else round(100 * (own - base), 9)


def _against_trtexec(row: Row) -> float | None:
    own, theirs = row.case.gpu_ms, row.trtexec and row.trtexec.case.gpu_ms
    return 100 * (own.p50 / theirs.p50 - 1) if own and theirs and theirs.p50 else None


def _missed(row: Row) -> float | None:
    deadlines = row.case.deadlines
    return 100 * deadlines.missed / deadlines.due if deadlines and deadlines.due else None


def _obtained(row: Row) -> str | None:
    """Where the engine is not all that was asked for: the share of layers that are."""
    case, engine = row.case, row.case.engine
    if engine is None or not row.ok:
        return None
    asked = {case.precision: engine.precisions, "DLA": None if case.execution.dla is None else engine.placement}
    shares = {name: found.get(name.lower(), 0.0) for name, found in asked.items() if found}
    return ", ".join(f"{share(part)} {name}" for name, part in shares.items() if part < 1) or None


def _decided(name: str) -> Callable[[Row], str | None]:
    return lambda row: None if (value := getattr(row.case, name)) == UNDECIDED else value


def _hardware(name: str) -> Callable[[Row], Value]:
    return lambda row: getattr(row.facts.hardware, name) if row.facts else None


def _mean(trace: str) -> Callable[[Row], float | None]:
    return lambda row: row.case.means.get(trace)


def _times(ratio: float) -> str:
    return f"{significant(ratio)}×"


def _plus_minus(percent: float) -> str:
    return f"±{percent:,.{int(percent < 10)}f}" if percent >= 0.05 or not percent else "±0.1"


def _latency(name: str, title: str, record: str, statistic: str) -> Column:
    return _figure(name, title, "ms", _at(record, statistic), better="lower", source=record)


def _score(name: str, title: str, read: Callable[[Row], float | None], source: str = "accuracy") -> Column:
    return _figure(name, title, "%", read, format="{:.2f}".format, better="higher", source=source)


def _power(name: str, title: str, unit: str, figure: str, **more: Any) -> Column:
    return _figure(name, title, unit, _at("power", figure), **{"better": "lower"} | more, source="power")


_ALL = [
    Column("#", "#", lambda row: row.number, numeric=True),
    Column("run", "run", lambda row: row.run_name),
    Column("device", "device", lambda row: row.case.device),
    Column("model", "model", lambda row: row.case.model),
    Column("runtime", "runtime", _decided("runtime")),
    Column("processor", "processor", _at("engine", "processor"), header=("", "on")),
    Column("power_mode", "power mode", lambda row: row.power_mode, header=("power", "mode")),
    Column("precision", "precision", _decided("precision"), header=("", "prec.")),
    Column("batch", "batch", lambda row: row.case.batch, numeric=True),
    Column("options", "options", lambda row: row.options or None),
    Column("status", "status", lambda row: row.case.status),
    _latency("p50", "p50", "latency_ms", "p50"),
    _figure("p50_margin", "p50 ±", "%", _margin("p50_ms"), format=_plus_minus, header=("", "±%")),
    _latency("p90", "p90", "latency_ms", "p90"),
    _latency("p99", "p99", "latency_ms", "p99"),
    _latency("mean", "mean", "latency_ms", "mean"),
    _latency("gpu", "GPU", "gpu_ms", "p50"),
    _latency("gpu_p99", "GPU p99", "gpu_ms", "p99"),
    _figure(
        "vs_trtexec", "GPU time against trtexec", "%", _against_trtexec, format=signed, header=("vs trt-", "exec %")
    ),
    _figure(
        "throughput",
        "throughput",
        "samples/s",
        lambda row: row.case.throughput,
        better="higher",
        header=("samples", "per s"),
    ),
    _figure("throughput_margin", "throughput ±", "%", _margin("throughput"), format=_plus_minus, header=("", "±%")),
    _figure("speedup", "speed-up", "", _speedup, format=_times, better="higher", header=("speed", "-up")),
    _figure("missed", "deadlines missed", "%", _missed, better="lower", header=("missed", "%")),
    _figure("size", "size", "MB", lambda row: _scaled(row.case.size_bytes, 1e-6), better="lower", source="size_bytes"),
    _score("accuracy", "accuracy", lambda row: _scaled(row.accuracy, 100)),
    _score("top1", "top-1", _at("accuracy", "top1", 100)),
    _score("top5", "top-5", _at("accuracy", "top5", 100)),
    _score("map", "mAP", _at("accuracy", "map", 100)),
    _score("map50", "mAP50", _at("accuracy", "map50", 100)),
    _figure(
        "accuracy_change",
        "accuracy change",
        "points",
        _accuracy_change,
        format=lambda points: signed(points, 2),
        better="higher",
        source="accuracy",
        header=("Δ", "pts"),
    ),
    _figure(
        "drift",
        "drift",
        "%",
        _at("drift", "relative_error", 100),
        format="{:,.2f}".format,
        better="lower",
        source="drift",
    ),
    _score("agreement", "agreement", _at("drift", "top1_agreement", 100), source="drift"),
    _power("power", "power", "W", "mean_w"),
    _power("idle_power", "idle power", "W", "idle_w", header=("idle", "W")),
    _power("energy", "energy per sample", "mJ", "mj_per_sample", header=("mJ per", "sample")),
    _figure("energy_margin", "energy ±", "%", _margin("mj_per_sample"), format=_plus_minus, header=("", "±%")),
    _power("energy_above_idle", "energy above idle", "mJ", "above_idle_mj_per_sample", header=("mJ over", "idle")),
    _power("efficiency", "efficiency", "samples/J", "samples_per_joule", better="higher", header=("samples", "per J")),
    Column("obtained", "layers obtained", _obtained, header=("layers", "obtained")),
    _figure("gpu_clock", "GPU clock", "MHz", _mean("gpu_mhz"), header=("GPU", "MHz")),
    _figure("temperature", "temperature", "°C", _mean("temperature_c"), header=("temp.", "°C")),
    _figure("memory", "memory in use", "MB", _mean("memory_mb"), better="lower", header=("memory", "MB")),
    _figure("build", "build", "s", _at("engine", "build_s"), better="lower"),
    _figure("repeats", "repeats", "", lambda row: len(row.case.per_repeat), format=str),
    _figure("timed", "batches timed", "", _at("latency_ms", "n"), format="{:,}".format, header=("batches", "timed")),
    _figure(
        "scored", "samples scored", "", _at("accuracy", "samples"), format="{:,}".format, header=("samples", "scored")
    ),
    Column("version", "runtime version", _at("engine", "version"), header=("runtime", "version")),
    Column("module", "module", _hardware("module")),
    Column("jetpack", "JetPack", _hardware("jetpack")),
    Column("l4t", "L4T", _hardware("l4t")),
    Column("power_source", "power source", _at("power", "source"), header=("power", "source")),
    Column("model_sha256", "model hash", lambda row: row.case.model_sha256),
    Column("engine_sha256", "engine hash", _at("engine", "sha256")),
    Column("data_sha256", "data hash", lambda row: row.case.data_sha256),
    Column("flagged", "flagged", lambda row: "yes" if row.flagged else "no"),
    Column("warnings", "warnings", lambda row: " ".join(notice.code for notice in row.case.warnings) or None),
    Column("reason", "reason", lambda row: row.case.reason),
]

COLUMNS = {column.name: column for column in _ALL}
KEYS = ["run", "device", "model", "runtime", "processor", "power_mode", "precision", "batch", "options"]

_SPELLINGS = {column.field: column for column in _ALL} | COLUMNS
_SPELLINGS |= {
    alias: COLUMNS[name]
    for alias, name in {"board": "device", "mode": "power_mode", "latency": "p50", "watts": "power"}.items()
}
_SPELLINGS |= {"speed_up": COLUMNS["speedup"], "top_1": COLUMNS["top1"], "top_5": COLUMNS["top5"]}


def column_named(name: str) -> Column:
    spelling = name.strip().lower().replace("-", "_").replace(" ", "_")
    if spelling not in _SPELLINGS:
        close = difflib.get_close_matches(spelling, COLUMNS, n=1)
        advice = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(COLUMNS)}"
        raise InputError(f"there is no column '{name.strip()}'; {advice}")
    return _SPELLINGS[spelling]


def why_missing(row: Row, column: Column) -> str | None:
    """None where the figure does not apply to the row, as a mAP to a classifier."""
    if column.name == "accuracy_change" and row.accuracy is not None:
        return "there is no fp32 row, or chosen baseline, that was scored on the same data"
    if column.name == "speedup" and row.baseline is None:
        return "no baseline row has the same model, board and batch"
    if column.source and getattr(row.case, column.source) is None:
        return row.case.missing.get(column.source, "it was not recorded")
    return None


def records(rows: Sequence[Row], names: Sequence[str] = ()) -> list[dict[str, Value]]:
    """Unrounded values by field: every column, or the named ones between the keys and what qualifies them."""
    chosen = ["#", *KEYS, "status", *names, "flagged", "warnings", "reason"] if names else list(COLUMNS)
    readers = {column.field: column.read for column in map(column_named, chosen)}
    return [{field: read(row) for field, read in readers.items()} for row in rows]
