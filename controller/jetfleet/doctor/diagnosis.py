"""Examining boards: each one's check-up, then an engine on those that can build one."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from jetfleet.board import on_each_with_progress
from jetfleet.doctor.checkup import Checkup, check_up
from jetfleet.doctor.finding import Finding, is_ready
from jetfleet.errors import CtlError, Exit
from jetfleet.inventory import Device
from jetfleet.progress import BoardProgress
from jetfleet_provision.examination import Examination
from jetfleet_provision.records import SKIPPED

if TYPE_CHECKING:
    from jetfleet.board import Board
    from jetfleet.runs.record import Case


@dataclass
class Diagnosis:
    device: Device
    seen: Examination | None = None
    findings: list[Finding] = field(default_factory=list)
    cases: "list[Case]" = field(default_factory=list)
    error: CtlError | None = None

    @property
    def ready(self) -> bool:
        return not self.error and is_ready(self.findings)

    @property
    def exit_code(self) -> Exit:
        return self.error.exit_code if self.error else Exit.DONE if self.ready else Exit.FAILED


def diagnose(devices: Sequence[Device], wanted: Collection[str], wait: bool, deep: bool = False) -> list[Diagnosis]:
    """It logs in afresh, so groups and paths that provisioning has just set are in force."""

    def on_one(board: "Board", progress: BoardProgress) -> Checkup:
        return check_up(board, functools.partial(progress.update, board.device.name), wanted, wait)

    checkups = dict(zip(devices, on_each_with_progress(devices, on_one), strict=True))

    builders = [device for device, checkup in checkups.items() if isinstance(checkup, Checkup) and checkup.can_build]
    proofs = {}
    if builders:
        from jetfleet.doctor.engines import prove

        proofs = prove(builders, deep, wait)

    diagnoses = []
    for device, checkup in checkups.items():
        if isinstance(checkup, CtlError):
            diagnoses.append(Diagnosis(device, error=checkup))
        elif proof := proofs.get(device.name):
            diagnoses.append(Diagnosis(device, checkup.seen, checkup.findings + proof.findings, proof.cases))
        else:
            untried = Finding("engine", SKIPPED, "numpy, tensorrt and pycuda must import first")
            diagnoses.append(Diagnosis(device, checkup.seen, [*checkup.findings, untried]))
    return diagnoses
