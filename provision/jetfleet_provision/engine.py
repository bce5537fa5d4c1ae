"""Runs a plan: each step is checked, applied if the board differs, and checked again."""

import contextlib
import os
import threading
from typing import Iterator, List

from jetfleet_agent import cleanup, lock
from jetfleet_agent.errors import AgentError, Busy
from jetfleet_agent.store import Store
from jetfleet_provision import ledger, preflight, steps
from jetfleet_provision.errors import HostGone, StepFailed
from jetfleet_provision.host import Host
from jetfleet_provision.records import CHANGED, DRY_RUN, FAILED, GATHER, OK, SKIPPED, WOULD_CHANGE, Plan, Result, Step
from jetfleet_provision.workshop import Workshop, ending

PURPOSE = "ctl provision"


def converge(store: Store, plan: Plan, host: Host) -> None:
    os.umask(0o022)
    with Workshop(store, plan, host) as shop, _turn(store, plan, host):
        if plan.set_clock:
            preflight.set_clock(shop)
        run = _Run(shop)
        stopped_by = None
        for step in plan.steps:
            if host.is_gone():
                raise HostGone
            if step.skip or stopped_by:
                result = Result(step.name, SKIPPED, step.skip or f"'{stopped_by}' failed")
            else:
                result = run.take(step)
            host.results.append(result)
            if result.status == FAILED and plan.mode != DRY_RUN:
                stopped_by = step.name
        host.reboot_for = ledger.awaiting_reboot()
    if plan.mode != DRY_RUN:
        _clear_store(store)


def _clear_store(store: Store) -> None:
    """Of old agents, and of what failed or interrupted steps were sent. `ctl gc` cannot, since it runs without root."""
    with contextlib.suppress(Busy):
        cleanup.clean(store, cleanup.CleanRequest(dry_run=False, keep_engines=False, wait=False), lambda _: None)


class _Run:
    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.fit_for_changes = False

    def take(self, step: Step) -> Result:
        shop = self.shop
        shop.step_name, shop.last_output = step.name.replace(":", " "), ""
        shop.show("check")
        try:
            result = self._gather(step) if shop.plan.mode == GATHER else self._converge(step)
        except (StepFailed, AgentError, OSError) as error:
            from jetfleet_provision.advice import excerpt, likely_fix

            fix = getattr(error, "fix", "") or likely_fix(f"{error}\n{shop.last_output}")
            return Result(step.name, FAILED, _describe(error), excerpt(shop.last_output), fix)
        shop.tidy()
        return result

    def _converge(self, step: Step) -> Result:
        shop, action = self.shop, steps.action_of(step)
        # A step may look finished although it was cut off before its end, or before its `then`.
        unfinished = ledger.Mark("unfinished", [step.kind, step.name, step.then])
        differences, was_cut_off = action.differences(shop), unfinished.is_set()
        if not differences and not was_cut_off:
            return Result(step.name, OK)
        if step.unless and not was_cut_off and shop.holds(step.unless, as_user=True):
            return Result(step.name, OK, "left as it is, since its `unless` holds")
        shop.last_output = ""
        self._prepare_for_changes()
        detail = "\n".join(differences) or "finish what an earlier run began"
        if shop.plan.mode == DRY_RUN:
            return Result(step.name, WOULD_CHANGE, detail)

        shop.show("apply")
        if step.then or step.reboot or not steps.is_atomic(step):
            unfinished.set()
        if differences or not steps.is_atomic(step):
            self._apply(action, unfinished, looked_finished=not differences)
        status = shop.script(step.then).status if step.then else 0
        if status:
            raise StepFailed(f"its `then` command {ending(status)}")
        if step.reboot:
            ledger.await_reboot(step.name)
        unfinished.clear()
        return Result(step.name, CHANGED, detail)

    def _apply(self, action: steps.Action, unfinished: ledger.Mark, looked_finished: bool) -> None:
        try:
            action.apply(self.shop)
            remaining = self._check_again(action)
            if remaining:
                raise StepFailed(f"it was applied, but this is still to do: {'; '.join(remaining)}")
        except StepFailed as error:
            if self._check_again(action):
                unfinished.clear()  # the board shows it, and so will show it if the user finishes the step by hand
            elif looked_finished and not error.fix:
                error.fix = "An earlier run did not finish this step, so it ran again. Make it safe to repeat."
            raise

    def _check_again(self, action: steps.Action) -> List[str]:
        output = self.shop.last_output
        try:
            return action.differences(self.shop)
        finally:
            self.shop.last_output = output

    def _gather(self, step: Step) -> Result:
        gather = getattr(steps.action_of(step), "gather", None)
        if gather:
            self._prepare_for_changes()
            gather(self.shop)
        return Result(step.name, OK)

    def _prepare_for_changes(self) -> None:
        if not self.fit_for_changes:
            self.fit_for_changes = True
            if self.shop.plan.mode != DRY_RUN:
                self.shop.remove_old_scratch()
            preflight.check(self.shop)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@contextlib.contextmanager
def _turn(store: Store, plan: Plan, host: Host) -> Iterator[None]:
    """Hold the board's lock. An interrupted run that is letting dpkg finish is waited for even without --wait."""
    attended = os.open(str(store.root / "attended"), os.O_CREAT | os.O_RDWR, 0o600)
    holder = lock.current_holder()
    abandoned = bool(holder and holder.purpose == PURPOSE and lock.lock_unless_held(attended))

    def report(text: str) -> None:
        host.doing = text

    def leave_with_host() -> None:
        threading.main_thread().join()
        os.close(attended)
        if not has_turn.is_set():
            os._exit(0)  # nobody is left to wait for

    has_turn = threading.Event()
    threading.Thread(target=leave_with_host, daemon=True).start()
    with lock.board_lock(PURPOSE, plan.wait or abandoned, report):
        has_turn.set()
        lock.try_lock(attended)
        yield
