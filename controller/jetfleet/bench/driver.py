"""Seeing one board through its job. A foreground run, attach and resume are all this."""

from enum import Enum

from jetfleet.bench.contact import Contact
from jetfleet.bench.settings import BenchSettings
from jetfleet.bench.share import Share
from jetfleet.bench.turn import Turn
from jetfleet.cache import Cache
from jetfleet.errors import BoardBusy, CtlError, LinkLost
from jetfleet_agent import job_control
from jetfleet_agent.job_control import FollowRequest
from jetfleet_agent.power.state import restore_state
from jetfleet_agent.records.blob import blobs_in
from jetfleet_agent.records.job import CaseResult, Entry, JobEnd, JobSpec
from jetfleet_agent.records.telemetry import BoardState

MAX_FRUITLESS_STARTS = 6


class Mode(Enum):
    RUN = "start whatever is missing, and follow it to its end"
    DETACH = "start whatever is missing, and leave it"
    ATTACH = "follow only what is under way"


class Driver:
    def __init__(self, contact: Contact, share: Share, settings: BenchSettings, cache: Cache, mode: Mode) -> None:
        self._contact, self._board = contact, contact.board
        self._share, self._settings, self._cache, self._mode = share, settings, cache, mode
        self._seen_alive = False  # until then, any ending is an old one, which the user has asked to go past
        self._fruitless_starts = 0
        self.has_job = False  # whether the board will carry on without this controller

    def drive(self, just_planned: bool) -> None:
        """Raises whatever kept the board from finishing."""
        if just_planned:
            self._contact.heard()
        end = self._see_through(JobEnd("absent") if just_planned else None)
        # A job that is blocked with every row in could not put the board back as it was.
        if end and (self._share.pending() or end.how == "blocked"):
            raise (BoardBusy if end.how == "busy" else CtlError)(end.reason or "not started")

    def _see_through(self, end: JobEnd | None) -> JobEnd | None:
        """How the job ended, or None if it is left running."""
        while True:
            try:
                end = end or self._follow()
                if end is None:
                    return None
                if self._share.folder.cancelled.exists() and end.how != "done":
                    end = JobEnd("cancelled", "cancelled")
                if not self._should_start(end):
                    self._clear_up(end)
                    return end
                self._start(after=end)
            except LinkLost as error:
                self._contact.prepare_to_reconnect(error)
            end = None

    def _should_start(self, end: JobEnd) -> bool:
        if end.how == "reboot":  # even with every row in: the last reboot is the way back to the board's own mode
            return True
        if not self._share.pending() or self._share.folder.cancelled.exists():
            return False
        if not self._seen_alive:
            return self._mode is not Mode.ATTACH
        return end.how in ("interrupted", "lacking", "absent", "done")

    def _start(self, after: JobEnd) -> None:
        share = self._share
        if self._fruitless_starts >= MAX_FRUITLESS_STARTS:
            self._clear_up(after)
            raise CtlError(f"given up after {self._fruitless_starts} starts without a result: {after.reason}")
        if after.how == "interrupted":
            self._contact.progress.note(share.device, f"{after.reason}; finished cases are kept, and the others go on")
        specs = [share.tasks[number].spec for number in share.pending()]
        wait = self._settings.wait or self._seen_alive  # someone may have slipped in while the job was down
        Turn(self._contact, wait, share.folder.cancelled).push(self._cache, blobs_in(specs))
        if share.folder.cancelled.exists():
            return
        jtop = share.report.facts.libraries.get("jtop") if share.report.facts else None
        job = JobSpec(
            id=share.job,
            purpose=f"run {share.folder.id}",
            cases=specs,
            wait=wait,
            stage_timeout_s=self._settings.timeout,
            python=jtop.python if jtop else None,
        )
        self._fruitless_starts += after.how != "reboot"
        self.has_job = True
        self._board.agent.call(job_control.start, job)
        self._seen_alive = True
        if share.folder.cancelled.exists():  # `ctl cancel` came just too soon to find the job
            self._board.agent.call(job_control.cancel, share.job)

    def _follow(self) -> JobEnd | None:
        request = FollowRequest(self._share.job, self._share.pending(), to_the_end=self._mode is not Mode.DETACH)
        end = None
        for update in self._board.agent.stream(job_control.follow, request):
            if update.end:
                end = update.end
            elif update.entry and update.entry.result:
                self._share.record(self._with_detections_scored(update.entry.result))
                self._fruitless_starts = 0
            else:
                self._seen_alive = self.has_job = True
                if update.entry:
                    self._show(update.entry)
            self._contact.heard()
        self.has_job = end is None
        return end

    def _show(self, entry: Entry) -> None:
        share = self._share
        self._contact.rebooting = (entry.kind, entry.text) == ("stage", "reboot")
        if entry.kind == "stage" and entry.case in share.rows:
            row, total = share.rows[entry.case], len(share.tasks)
            what = " ".join([row.model, row.runtime, row.precision, f"batch {row.batch}", *row.execution.labels()])
            self._contact.heard(f"[{total - len(share.pending()) + 1}/{total}] {entry.text} {what}")
        elif entry.kind in ("stage", "waiting"):
            self._contact.heard(entry.text)

    def _with_detections_scored(self, result: CaseResult) -> CaseResult:
        score, task = result.score, self._share.tasks.get(result.id)
        if not (score and score.detections and task):
            return result
        from jetfleet.data.coco import mean_average_precision

        try:
            self._board.pull(self._cache, score.detections)
            score = score._replace(accuracy=mean_average_precision(self._cache, task.spec.data, score.detections))
        except LinkLost:
            raise
        except (CtlError, OSError, ValueError) as error:
            score = score._replace(missing=score.missing | {"accuracy": str(error)})
        return result._replace(score=score)

    def _clear_up(self, end: JobEnd) -> None:
        share, agent = self._share, self._board.agent
        if end.how in ("interrupted", "cancelled") and any(row.state != BoardState() for row in share.rows.values()):
            agent.call(restore_state, None)
        if end.how in ("cancelled", "busy") or not share.pending():
            share.ledger.save()  # until now the board's journal was the only sure copy
            share.keep_log(agent.call(job_control.read_log, share.job))
            agent.call(job_control.forget, share.job)
        if not share.pending():
            share.close()
