"""The run file. Within a format, fields are only ever added, each with a default."""

from typing import NamedTuple

from jetfleet_agent.records.data import Accuracy, Drift
from jetfleet_agent.records.execution import Deadlines, Engine, Execution
from jetfleet_agent.records.facts import Facts
from jetfleet_agent.records.job import Repeat
from jetfleet_agent.records.notice import Notice
from jetfleet_agent.records.telemetry import BoardState, Power

FORMAT = 1
UNDECIDED = "default"  # the runtime or precision of a row whose board has not been asked yet


class Percentiles(NamedTuple):
    p50: float
    p90: float
    p99: float
    mean: float
    n: int


class RepeatFigures(NamedTuple):
    """Of one fresh process. Intervals come from these, since consecutive inferences are correlated."""

    p50_ms: float
    p99_ms: float
    gpu_p50_ms: float | None
    throughput: float
    mj_per_sample: float | None
    uncertainty: float | None  # of p50 within that process: half its 95% interval, as a share of it


class Case(NamedTuple):
    """One row. Its figures are derived from the raw samples in `repeats`."""

    id: int  # from 1, for each board
    device: str
    model: str
    runtime: str
    precision: str
    batch: int
    power_mode: str | None = None  # read back from the board once the case has run
    dla: int | None = None
    status: str = "pending"  # or "ok", "skipped", "failed"
    reason: str | None = None
    size_bytes: int | None = None
    throughput: float | None = None  # samples per second
    latency_ms: Percentiles | None = None
    gpu_ms: Percentiles | None = None
    accuracy: Accuracy | None = None
    drift: Drift | None = None
    power: Power | None = None
    warnings: list[Notice] = []  # noqa: RUF012
    missing: dict[str, str] = {}  # why a figure of a finished case is null, by its key  # noqa: RUF012
    execution: Execution = Execution()
    state: BoardState = BoardState()  # as asked for
    model_sha256: str | None = None
    data_sha256: str | None = None  # of the samples, labels and preprocessing together
    engine: Engine | None = None
    clocks_locked: bool | None = None  # read back from the board
    deadlines: Deadlines | None = None  # of all repeats together
    means: dict[str, float] = {}  # of each sensor trace: "gpu_mhz", "temperature_c"...  # noqa: RUF012
    per_repeat: list[RepeatFigures] = []  # noqa: RUF012
    repeats: list[Repeat] = []  # noqa: RUF012


class DeviceReport(NamedTuple):
    name: str
    facts: Facts | None
    problem: str | None = None  # why the board was not reached, or was lost


class Run(NamedTuple):
    format: int
    id: str
    started: str  # ISO 8601, UTC
    command: list[str]
    host: dict[str, str]  # versions of jetfleet and of the libraries that prepared the models
    devices: list[DeviceReport]
    cases: list[Case]
