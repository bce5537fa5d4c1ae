"""A connection to one board and the agent on it."""

import contextlib
import functools
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from jetfleet import transfer
from jetfleet.errors import CtlError
from jetfleet.inventory import Device
from jetfleet.link import Link
from jetfleet.local import LocalLink
from jetfleet.parallel import in_parallel
from jetfleet.progress import BoardProgress
from jetfleet.session import Session, start_command
from jetfleet_agent.facts import FactsRequest, read_facts
from jetfleet_agent.protocol import Report
from jetfleet_agent.records.blob import Blob
from jetfleet_agent.records.facts import Facts
from jetfleet_agent.store import Store

R = TypeVar("R")

USER_STORE = "~/.jetfleet"
ROOT_STORE = "/var/cache/jetfleet"  # root runs nothing from a folder that the login user can write


class Board:
    """Connects on first use, and again after `reconnect`."""

    def __init__(self, device: Device, fleet_size: int = 1) -> None:
        self.device, self._fleet_size = device, fleet_size
        self._link: Link | None = None
        self._sessions: dict[bool, Session] = {}

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        self.reconnect()

    @property
    def link(self) -> Link:
        if self._link is None and self.device.host:
            from jetfleet import ssh

            self._link = ssh.connect(self.device)
        return self._link or LocalLink()

    @property
    def agent(self) -> Session:
        return self._session(as_root=False)

    def root_agent(self) -> Session:
        return self._session(as_root=True)

    def reconnect(self) -> None:
        """Drop the connection, so that the next use logs in afresh."""
        while self._sessions:
            self._sessions.popitem()[1].close()
        if self._link:
            self._link.close()
        self._link = None

    def facts_request(self, libraries: Iterable[str] = ()) -> FactsRequest:
        return FactsRequest(list(libraries), only_this_python=bool(self.device.python))

    def facts(self, libraries: Iterable[str] = ()) -> Facts:
        return self.agent.call(read_facts, self.facts_request(libraries))

    def push(self, source: Store, blobs: Iterable[Blob], report: Report | None = None, as_root: bool = False) -> int:
        """Returns the number of bytes that had to be sent."""
        another = functools.partial(self.open_session, as_root)
        return transfer.push(self._session(as_root), another, source, blobs, report, self._fleet_size)

    def pull(self, target: Store, blob: Blob, as_root: bool = False) -> None:
        """Over a session of its own, so that it works while a call is streaming."""
        with contextlib.closing(self.open_session(as_root)) as session:
            transfer.pull(session, target, blob)

    def _session(self, as_root: bool) -> Session:
        if as_root not in self._sessions:
            self._sessions[as_root] = self.open_session(as_root)
        return self._sessions[as_root]

    def open_session(self, as_root: bool = False) -> Session:
        """One more, which the caller closes."""
        if as_root:
            from jetfleet.sudo import start_as_root

            # Not the user's choice of interpreter, which may lie in their home.
            return Session(start_as_root(self.link, self.device, start_command("python3", ROOT_STORE)))
        default_python = "python3" if self.device.host else sys.executable
        python, *arguments = start_command(self.device.python or default_python, USER_STORE)
        program = "~/" + shlex.quote(python[2:]) if python.startswith("~/") else shlex.quote(python)
        return Session(self.link.start(f"exec {program} {shlex.join(arguments)}"))


def on_each(devices: Sequence[Device], work: Callable[[Board], R]) -> list[R | CtlError]:
    """Work on all boards at once. One board's failure never stops another: it takes the place of that result."""

    def on_one(device: Device) -> R:
        with Board(device, len(devices)) as board:
            return work(board)

    return in_parallel(on_one, devices)


def on_each_with_progress(devices: Sequence[Device], work: Callable[[Board, BoardProgress], R]) -> list[R | CtlError]:
    """As `on_each`, showing what each board is doing and how it ended."""
    with BoardProgress(device.name for device in devices) as progress:

        def followed(board: Board) -> R:
            with progress.following(board.device.name):
                return work(board, progress)

        return on_each(devices, followed)
