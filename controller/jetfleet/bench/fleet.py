"""Taking all of a run's boards through it at once."""

import functools
import threading
from collections.abc import Callable
from typing import NamedTuple

from jetfleet.bench.contact import Contact
from jetfleet.bench.driver import Driver, Mode
from jetfleet.bench.plan import plan_board, survey
from jetfleet.bench.settings import BenchSettings
from jetfleet.bench.share import OnResult, Share
from jetfleet.bench.turn import Turn
from jetfleet.bench.work import prepare_work
from jetfleet.board import Board, on_each_with_progress
from jetfleet.cache import Cache
from jetfleet.errors import CtlError, Exit
from jetfleet.inventory import Device
from jetfleet.models.prepared import PreparedModel
from jetfleet.progress import BoardProgress
from jetfleet.runs.ledger import Ledger
from jetfleet.runs.record import Run
from jetfleet.terminal import say
from jetfleet_agent.records.facts import Facts


class Outcome(NamedTuple):
    run: Run
    problems: dict[str, CtlError]  # by board
    running: list[str]  # the boards whose jobs carry on

    @property
    def exit_code(self) -> Exit:
        statuses = {case.status for case in self.run.cases}
        failed = "failed" in statuses or statuses == {"skipped"}
        return max([Exit.FAILED if failed else Exit.DONE, *(error.exit_code for error in self.problems.values())])


class Fleet:
    """`models` is called only if a board has yet to be planned."""

    def __init__(
        self,
        ledger: Ledger,
        settings: BenchSettings,
        models: Callable[[], list[PreparedModel]],
        cache: Cache,
        mode: Mode,
        on_result: OnResult | None = None,
    ) -> None:
        self._ledger, self._settings, self._cache = ledger, settings, cache
        self._models, self._preparing = functools.cache(models), threading.Lock()
        self._mode, self._on_result = mode, on_result
        self._drivers: dict[str, Driver] = {}

    def run(self, devices: list[Device]) -> Outcome:
        try:
            with self._ledger:
                outcomes = on_each_with_progress(devices, self._on_board)
        except KeyboardInterrupt:
            self._say_what_goes_on(devices)
            raise
        problems = {device.name: error for device, error in zip(devices, outcomes, strict=True) if error}
        return Outcome(self._ledger.run, problems, self._running())

    def _on_board(self, board: Board, progress: BoardProgress) -> None:
        share = Share(self._ledger, board.device.name, self._on_result)
        try:
            self._finish(board, share, progress)
        except CtlError as error:
            share.set_problem(str(error))
            raise

    def _finish(self, board: Board, share: Share, progress: BoardProgress) -> None:
        unplanned = bool(share.pending()) and not share.is_open
        if unplanned and self._mode is Mode.ATTACH:
            raise CtlError("cancelled" if share.folder.cancelled.exists() else share.report.problem or "not started")
        share.set_problem(None)
        contact = Contact(board, progress, self._settings.reconnect)
        if unplanned:
            turn = Turn(contact, self._settings.wait, share.folder.cancelled)
            turn.await_free()  # a holder may have changed the power mode
            self._plan(turn.ask(lambda: survey(board, self._settings)), share, progress)
        if share.is_open:
            driver = Driver(contact, share, self._settings, self._cache, self._mode)
            self._drivers[share.device] = driver
            driver.drive(just_planned=unplanned)

    def _plan(self, facts: Facts, share: Share, progress: BoardProgress) -> None:
        name, settings = share.device, self._settings
        self._ledger.describe(name, facts=facts)
        with self._preparing:
            models = self._models()
        planned = plan_board(settings, models, name, facts)
        if not settings.runtime and (used := dict.fromkeys(each.case.runtime for each in planned if each.route)):
            progress.note(name, f"using {' and '.join(used)}, the best runtime present", "dim")
        share.open(prepare_work(planned, settings, lambda text: progress.update(name, text)))

    def _running(self) -> list[str]:
        return [name for name, driver in list(self._drivers.items()) if driver.has_job]

    def _say_what_goes_on(self, devices: list[Device]) -> None:
        run_id, running = self._ledger.folder.id, self._running()
        unfinished = {case.device for case in self._ledger.run.cases if case.status == "pending"}
        stopped = [device.name for device in devices if device.name in unfinished.difference(running)]
        if running:
            say(
                f"\nDetached, not cancelled: the run goes on on {', '.join(running)}. "
                f"`ctl attach {run_id}` follows it, and `ctl cancel {run_id}` stops it.",
                "yellow",
            )
        if stopped:
            say(f"\nCancelled on {', '.join(stopped)}, where no job ran. `ctl resume {run_id}` starts it.", "yellow")
