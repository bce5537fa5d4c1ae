"""From a board's plan to the job that it is sent."""

from typing import NamedTuple

from jetfleet.bench.plan import Planned
from jetfleet.bench.settings import BenchSettings
from jetfleet.errors import CtlError
from jetfleet.runs.record import Case
from jetfleet_agent.protocol import Report
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.records.notice import Notice


class Task(NamedTuple):
    spec: CaseSpec
    notices: list[Notice]  # from the host, for the row once it has figures


class Work(NamedTuple):
    """Kept with the run, so that attaching and resuming need neither the model nor the data to stay where they were."""

    rows: list[Case]  # as planned
    tasks: list[Task]


def prepare_work(planned: list[Planned], settings: BenchSettings, report: Report) -> Work:
    """Converts and quantises where a case needs that. A conversion that fails costs only its own cases."""
    rows, tasks = [], []
    for each in planned:
        case = each.case
        if each.route:
            if each.route.form != "fp32":
                report(f"prepare {case.model} {case.precision}")
            try:
                tasks.append(Task(_spec(each, settings), _notices(each)))
            except CtlError as error:
                case = case._replace(status="failed", reason=str(error))
        rows.append(case)
    return Work(rows, tasks)


def _spec(planned: Planned, settings: BenchSettings) -> CaseSpec:
    case, model, route = planned
    assert route
    graph = model.graph(route.form, case.batch, case.runtime, route.version)
    return CaseSpec(
        id=case.id,
        runtime=case.runtime,
        precision=case.precision,
        batch=case.batch,
        inputs=model.inputs(case.batch),
        graph=graph,
        data=model.data.scoring,
        reference=model.reference_for(case.precision),
        calibration=model.data.calibration if route.calibrates_on_board else None,
        torch=model.torch if case.runtime == "torch" else None,
        execution=case.execution,
        state=case.state,
        duration_s=settings.duration,
        repeats=settings.repeat,
        python=route.python,
        on_gpu=route.on_gpu,
        tensorflow=model.tensorflow if graph.format == "tensorflow" else None,
        image=route.image,
    )


def _notices(planned: Planned) -> list[Notice]:
    case, model, _ = planned
    if model.format != "onnx":  # the data's advice is about accuracy, which these formats cannot have
        return model.notices
    calibrated = case.precision == "int8" and model.precision == "fp32"
    return [*model.notices, *model.data.notices, *(model.data.calibration_notices if calibrated else [])]
