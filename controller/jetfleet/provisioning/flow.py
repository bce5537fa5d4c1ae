"""What `ctl provision` and `ctl bundle` do on each board, from first contact to proof."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from jetfleet import questions
from jetfleet.board import Board, on_each_with_progress
from jetfleet.errors import CtlError, InputError
from jetfleet.inventory import Device
from jetfleet.progress import BoardProgress
from jetfleet.provisioning.running import BoardRun, Job, Outcome
from jetfleet.terminal import prompting, say
from jetfleet_provision.records import APPLY

VNC_PASSWORD_VARIABLE = "CTL_VNC_PASSWORD"
_VNC_PASSWORD_LENGTH = 8


def provision(devices: Sequence[Device], job: Job, proof: list[str] | None, allow_reboot: bool) -> list[Outcome]:
    """`proof` holds the --with options for the doctor to insist on; None leaves the doctor out."""

    def work(board: Board, outcome: Outcome, progress: BoardProgress) -> None:
        with BoardRun(job, board, outcome, progress) as run:
            run.converge()
        if job.mode != APPLY or not outcome.converged:
            return
        if outcome.reboot_for and board.device.host and (allow_reboot or _agrees_to_reboot(outcome)):
            from jetfleet.reboot import reboot

            reboot(board, job.wait, functools.partial(progress.update, outcome.name))
            outcome.reboot_for = []

    outcomes = _on_all(devices, work)
    done = {device: outcome for device, outcome in zip(devices, outcomes, strict=True) if outcome.converged}
    if proof is not None and job.mode == APPLY and done:
        from jetfleet.doctor.diagnosis import diagnose

        for diagnosis in diagnose(list(done), proof, job.wait):
            done[diagnosis.device].findings, done[diagnosis.device].error = diagnosis.findings or None, diagnosis.error
    return outcomes


def write_bundle(devices: Sequence[Device], job: Job, path: Path) -> list[Outcome]:
    """Nothing is written unless every board delivers."""
    from jetfleet.provisioning import bundle

    def work(board: Board, outcome: Outcome, progress: BoardProgress) -> None:
        with BoardRun(job, board, outcome, progress) as run:
            outcome.platform = run.target().platform()
            run.converge()

    outcomes = _on_all(devices, work)
    if all(outcome.converged for outcome in outcomes):
        items = [item for outcome in outcomes for item in outcome.supplied]
        bundle.write(path, [outcome.platform for outcome in outcomes], items, job.sources.load()[0])
    return outcomes


def vnc_password() -> str | None:
    password = os.environ.get(VNC_PASSWORD_VARIABLE)
    if password and not (password.isascii() and password.isprintable()):
        raise InputError(f"{VNC_PASSWORD_VARIABLE} should be plain ASCII: viewers disagree on other characters")
    if password and len(password) > _VNC_PASSWORD_LENGTH:
        say(f"only the first {_VNC_PASSWORD_LENGTH} characters of {VNC_PASSWORD_VARIABLE} count in VNC", "yellow")
    return password[:_VNC_PASSWORD_LENGTH] if password else None


def _on_all(devices: Sequence[Device], work: Callable[[Board, Outcome, BoardProgress], None]) -> list[Outcome]:
    outcomes = {device.name: Outcome(device.name) for device in devices}
    endings = on_each_with_progress(devices, lambda board, progress: work(board, outcomes[board.device.name], progress))
    for outcome, ending in zip(outcomes.values(), endings, strict=True):
        outcome.error = ending if isinstance(ending, CtlError) else None
    return list(outcomes.values())


def _agrees_to_reboot(outcome: Outcome) -> bool:
    if not questions.at_terminal():
        return False
    with prompting():
        answer = questions.ask(f"{outcome.name} needs a reboot for: {', '.join(outcome.reboot_for)}. Now? [y/N] ")
    return (answer or "").strip().lower() in ("y", "yes")
