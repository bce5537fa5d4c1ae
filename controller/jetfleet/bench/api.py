"""Starting a run, and going on with a stored one."""

import contextlib
import datetime
import importlib.metadata
import platform
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from jetfleet.bench.contact import Contact
from jetfleet.bench.driver import Mode
from jetfleet.bench.fleet import Fleet, Outcome
from jetfleet.bench.order import devices_of, request_of, write_order
from jetfleet.bench.plan import placeholders, plan_board, refuse_oversized, survey
from jetfleet.bench.settings import BenchSettings, Request
from jetfleet.bench.share import OnResult
from jetfleet.bench.turn import Turn
from jetfleet.board import Board, on_each_with_progress
from jetfleet.cache import Cache
from jetfleet.errors import CtlError, InputError
from jetfleet.inventory import Device
from jetfleet.models.prepared import PreparedModel, prepare_model
from jetfleet.progress import BoardProgress
from jetfleet.runs.file import read_run
from jetfleet.runs.folder import RunFolder
from jetfleet.runs.ledger import Ledger
from jetfleet.runs.record import FORMAT, Case, DeviceReport, Run
from jetfleet.terminal import say, working
from jetfleet_agent.records.facts import Facts


def prepare_models(settings: BenchSettings, cache: Cache) -> list[PreparedModel]:
    refuse_oversized(settings)
    models = []
    for entry in settings.models:
        with working(f"prepare {entry.display_name}"):
            models.append(prepare_model(entry, cache))
    return models


def run_bench(
    request: Request,
    devices: list[Device],
    *,
    detach: bool = False,
    models: list[PreparedModel] | None = None,
    keep: bool = True,
    on_result: OnResult | None = None,
) -> Outcome:
    """`models` stand in for those that the request names. Without `keep`, the run is not stored."""
    settings, cache = request.settings(), Cache()
    prepared = models or prepare_models(settings, cache)
    with contextlib.ExitStack() as stack:
        folder = RunFolder.create(None if keep else Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(folder.following(lambda: None))
        write_order(folder, request, devices)
        rows = [row for device in devices for row in placeholders(settings, prepared, device.name)]
        ledger = Ledger(folder, _new_run(folder.id, [DeviceReport(device.name, None) for device in devices], rows))
        mode = Mode.DETACH if detach else Mode.RUN
        return Fleet(ledger, settings, lambda: prepared, cache, mode, on_result).run(devices)


def plan_bench(request: Request, devices: list[Device]) -> Outcome:
    """The rows that a run would have. It asks each board what it is, and builds, sends and stores nothing."""
    settings = request.settings()
    models = prepare_models(settings, Cache())

    def ask(board: Board, progress: BoardProgress) -> Facts:
        turn = Turn(Contact(board, progress, settings.reconnect), settings.wait)
        return turn.ask(lambda: survey(board, settings, pull=False))

    answers = on_each_with_progress(devices, ask)
    reports, problems = [], {}
    rows: list[Case] = []
    for device, answer in zip(devices, answers, strict=True):
        if isinstance(answer, CtlError):
            problems[device.name] = answer
            reports.append(DeviceReport(device.name, None, str(answer)))
            rows += [row._replace(reason=str(answer)) for row in placeholders(settings, models, device.name)]
        else:
            reports.append(DeviceReport(device.name, answer))
            rows += [each.case for each in plan_board(settings, models, device.name, answer)]
    return Outcome(_new_run("plan", reports, rows), problems, [])


def go_on(folder: RunFolder, mode: Mode, wait: bool = False, without: Collection[str] = ()) -> Outcome:
    """`without` names boards to leave alone."""
    with folder.following(lambda: say(f"Another ctl is following run {folder.id}; waiting for it.", "yellow")):
        if mode is not Mode.ATTACH:
            folder.cancelled.unlink(missing_ok=True)
        run, settings, cache = read_run(folder.file), request_of(folder).settings(), Cache()
        settings = settings.model_copy(update={"wait": wait or settings.wait})
        fleet = Fleet(Ledger(folder, run), settings, lambda: _same_models(run, settings, cache), cache, mode)
        return fleet.run([device for device in devices_of(folder) if device.name not in without])


def _same_models(run: Run, settings: BenchSettings, cache: Cache) -> list[PreparedModel]:
    models = [prepare_model(entry, cache) for entry in settings.models]
    used = {(case.model, case.model_sha256, case.data_sha256) for case in run.cases}
    for model in models:
        if (model.name, model.sha256, model.data.sha256) not in used:
            raise InputError(
                f"{model.name} or its data has changed since the run began, so new rows would not compare with the "
                "others. Put it back, or start a new run."
            )
    return models


def _new_run(run_id: str, devices: list[DeviceReport], rows: list[Case]) -> Run:
    started = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
    host = {name: importlib.metadata.version(name) for name in ("jetfleet", "numpy", "onnx")}
    return Run(
        FORMAT, run_id, started, ["ctl", *sys.argv[1:]], host | {"python": platform.python_version()}, devices, rows
    )
