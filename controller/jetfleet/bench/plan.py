"""Which cases a board will run, and why it will not run the others."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from jetfleet.bench.settings import PRECISIONS, BenchSettings
from jetfleet.board import Board
from jetfleet.errors import InputError
from jetfleet.execution import (
    LEGACY_FORMATS,
    RUNTIMES,
    Route,
    default_precisions,
    legacy_obstacle,
    libraries_for,
    route,
    usable_runtimes,
)
from jetfleet.models.prepared import NEEDS_CALIBRATION_DATA, PreparedModel
from jetfleet.runs.record import UNDECIDED, Case
from jetfleet.terminal import say
from jetfleet_agent.container import ImageRequest, inspect_image
from jetfleet_agent.records.facts import Facts

T = TypeVar("T")

MAX_CASES = 2_000  # for each board


class Planned(NamedTuple):
    case: Case
    model: PreparedModel
    route: Route | None  # None where the case is skipped


def refuse_oversized(settings: BenchSettings) -> None:
    """Before any model is read."""
    axes: list[Sequence[object]] = [settings.models, settings.runtime, settings.precision or PRECISIONS, settings.batch]
    axes += [settings.dla, settings.streams, settings.rate, settings.power_mode]
    count = 1
    for axis in axes:
        count *= len(axis) or 1
    if count > MAX_CASES:
        raise InputError(f"that makes {count:,} cases for each board, past the limit of {MAX_CASES:,}. Split the run.")


def survey(board: Board, settings: BenchSettings, pull: bool = True) -> Facts:
    """The board's facts, with the libraries that these settings need. `pull` fetches an image that it lacks."""

    def facts_with(runtimes: Sequence[str]) -> Facts:
        if not settings.image:
            return board.facts([*libraries_for(runtimes), "jtop"])
        outside = board.facts(["jtop"])
        request = ImageRequest(settings.image, libraries_for(runtimes), pull)
        inside = board.agent.call(inspect_image, request, lambda text: say(f"{board.device.name}: {text}", "dim"))
        return outside._replace(image=inside.image, cuda=inside.cuda, libraries=outside.libraries | inside.libraries)

    if settings.runtime:
        return facts_with(settings.runtime)
    # Importing torch takes a Nano ten seconds, so it is tried only where it could be the best runtime.
    facts = facts_with(["tensorrt", "trtexec", "onnxruntime"])
    usable = usable_runtimes(facts, settings.cpu)
    if not usable or (usable[0] == "onnxruntime" and facts.hardware.gpu):
        return facts._replace(libraries=facts.libraries | facts_with(["torch"]).libraries)
    return facts


def placeholders(settings: BenchSettings, models: list[PreparedModel], device: str) -> list[Case]:
    """What a run shows for a board until that board has answered."""
    matrix = [
        (model, *point)
        for model in models
        for point in itertools.product(
            _distinct(settings.runtime) or [UNDECIDED],
            _distinct(settings.precision) or [UNDECIDED],
            _distinct(settings.batch) or [model.default_batch],
        )
    ]
    return [_row(number, device, *point) for number, point in enumerate(matrix, 1)]


def plan_board(settings: BenchSettings, models: list[PreparedModel], device: str, facts: Facts) -> list[Planned]:
    """In the order of running: a board's state changes as seldom as it can."""
    usable = usable_runtimes(facts, settings.cpu)
    runs = [(model, name) for model in models for name in _distinct(settings.runtime) or [_best_for(model, usable)]]
    planned: list[Planned] = []
    states = settings.variants(facts)
    for (state, state_obstacle), (model, runtime) in itertools.product(states, runs):
        precisions = _distinct(settings.precision) or _default_precisions(model, runtime, facts)
        batches = _distinct(settings.batch) or [model.default_batch]
        for batch, precision, execution in itertools.product(batches, precisions, settings.executions()):
            case = _row(len(planned) + 1, device, model, runtime, precision, batch)._replace(
                power_mode=state.power_mode or facts.hardware.power_mode,
                dla=execution.dla,
                execution=execution,
                state=state,
            )
            way = state_obstacle or _route(case, model, facts)
            if isinstance(way, str):
                planned.append(Planned(case._replace(status="skipped", reason=way), model, None))
            else:
                planned.append(Planned(case, model, way))
    return planned


def _route(case: Case, model: PreparedModel, facts: Facts) -> Route | str:
    if model.precision not in ("fp32", case.precision):
        return f"the model is already {model.precision}; give the fp32 model for {case.precision}"
    unreadable = model.format in LEGACY_FORMATS and legacy_obstacle(model.format, case.runtime, case.precision, facts)
    way = unreadable or route(case.runtime, case.precision, case.execution, facts)
    if isinstance(way, str):
        return way
    if model.precision != "fp32":
        way = way._replace(calibrates_on_board=False)
    if way.calibrates_on_board and model.data.calibration is None:
        return NEEDS_CALIBRATION_DATA
    return model.obstacle(way.form, case.batch, case.runtime, way.version) or way


def _best_for(model: PreparedModel, usable: list[str]) -> str:
    """Where none can run it, the one whose skip says most."""
    if model.format in LEGACY_FORMATS:
        return "trtexec"
    return next((name for name in usable if name != "torch" or model.torch), [*usable, RUNTIMES[0]][0])


def _default_precisions(model: PreparedModel, runtime: str, facts: Facts) -> list[str]:
    if model.format in LEGACY_FORMATS:
        return [name for name in default_precisions(runtime, facts) if name != "int8"]
    return default_precisions(runtime, facts) if model.precision == "fp32" else [model.precision]


def _row(number: int, device: str, model: PreparedModel, runtime: str, precision: str, batch: int) -> Case:
    data = model.data.sha256
    return Case(number, device, model.name, runtime, precision, batch, model_sha256=model.sha256, data_sha256=data)


def _distinct(values: list[T]) -> list[T]:
    return list(dict.fromkeys(values))
