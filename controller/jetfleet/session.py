"""One running agent, and calls to it."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from jetfleet import agent_archive
from jetfleet.errors import BoardBusy, BoardError, CtlError, LinkLost
from jetfleet.link import SILENCE_LIMIT_S, Process
from jetfleet_agent.bootstrap import GREETING
from jetfleet_agent.errors import AgentError, Busy
from jetfleet_agent.protocol import ProtocolError, Report, call_line, read_answer, split_lines

T = TypeVar("T")

_MAX_LOGIN_LINES = 100_000


def start_command(python: str, store: str) -> list[str]:
    """-I keeps the working folder and PYTHONPATH, which others may write to, out of the agent."""
    read_bootstrap = f"import sys; exec(sys.stdin.buffer.read({len(agent_archive.BOOTSTRAP)}))"
    return [python, "-I", "-c", read_bootstrap, store, agent_archive.version()]


class Session:
    """Takes a process that runs `start_command`. One call at a time; a handler's AgentError becomes a CtlError."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._last_errors = b""
        self._lines = split_lines(self._chunks())
        try:
            with self._translating_errors():
                self._greet()
        except BaseException:
            process.close()
            raise

    def call(self, function: Callable[..., T], request: Any, report: Report | None = None) -> T:
        self._process.send(self._request(function, request))
        return self._only_reply(function, report)

    def upload(self, function: Callable[..., T], request: Any, size: int, payload: Iterable[bytes]) -> T:
        self._process.send(self._request(function, request, size))
        for chunk in payload:
            self._process.send(chunk)
        return self._only_reply(function, None)

    def stream(self, function: Callable[..., Iterator[T]], request: Any, report: Report | None = None) -> Iterator[T]:
        """Read it to its end before the next call, or close the session."""
        self._process.send(self._request(function, request))
        with self._translating_errors():
            yield from read_answer(function, self._lines, report)

    def close(self) -> None:
        self._process.close()

    def _request(self, function: Callable[..., Any], request: Any, payload_bytes: int = 0) -> bytes:
        with self._translating_errors():
            return call_line(function, request, payload_bytes)

    def _only_reply(self, function: Callable[..., T], report: Report | None) -> T:
        with self._translating_errors():
            replies: list[T] = list(itertools.islice(read_answer(function, self._lines, report), 2))
            if len(replies) != 1:
                raise ProtocolError("not exactly one reply")
            return replies[0]

    def _greet(self) -> None:
        with contextlib.suppress(LinkLost):  # if Python did not start, its last words say more than this would
            self._process.send(agent_archive.BOOTSTRAP)
        for line in itertools.islice(self._lines, _MAX_LOGIN_LINES):
            if line == f"{GREETING} ready".encode():
                return
            if line == f"{GREETING} wanted".encode():
                self._process.send(b"%d\n" % len(agent_archive.content()) + agent_archive.content())
        raise BoardError(
            f"the agent did not start{self._last_words()}. It needs Python 3.6 or later and a little disk space; "
            "`python:` in devices.yaml names another interpreter."
        )

    def _chunks(self) -> Iterator[bytes]:
        deadline = time.monotonic() + SILENCE_LIMIT_S
        while (received := self._process.receive(max(0.0, deadline - time.monotonic()))) is not None:
            output, errors = received
            self._last_errors = (self._last_errors + errors)[-2000:]
            if output:
                yield output
                deadline = time.monotonic() + SILENCE_LIMIT_S
            elif time.monotonic() >= deadline:
                raise LinkLost(f"lost contact: the board has been silent for {SILENCE_LIMIT_S:.0f} s")

    def _last_words(self) -> str:
        lines = self._last_errors.decode(errors="replace").strip().splitlines()
        return f": {lines[-1]}" if lines else ""

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Busy as error:
            raise BoardBusy(str(error)) from error
        except AgentError as error:
            raise CtlError(f"{error}\n{error.remote_traceback}".strip()) from error
        except ProtocolError as error:
            raise BoardError(f"the board sent what no agent would: {error}") from None
        except EOFError:
            raise LinkLost(f"lost contact: the agent ended{self._last_words()}") from None
