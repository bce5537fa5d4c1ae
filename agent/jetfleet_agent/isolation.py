"""Running a handler in a fresh process, so that a crash, a hang or a lack of memory costs only that call."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any, Callable, Iterator, List, Optional, TypeVar

from jetfleet_agent import docker
from jetfleet_agent.environment import agent_command, cuda_environment
from jetfleet_agent.errors import AgentError
from jetfleet_agent.protocol import ProtocolError, Report, call_line, read_answer, split_lines
from jetfleet_agent.serve import CallerGone, Server
from jetfleet_agent.store import Store

T = TypeVar("T")

STAGE_TIMEOUT_S = 3600.0
_EXIT_GRACE_S = 10.0


def call_isolated(
    store: Store,
    python: Optional[str],
    function: Callable[..., T],
    request: Any,
    log: Path,
    report: Optional[Report] = None,
    stage_timeout_s: float = STAGE_TIMEOUT_S,
    image: Optional[str] = None,
) -> T:
    """Whatever the process prints is added to `log`. Each report begins a stage, with a deadline of its own.

    With the id of an `image`, the process runs in a container.
    """
    stage, deadline = "start", time.monotonic() + stage_timeout_s

    def begin_stage(name: str) -> None:
        nonlocal stage, deadline
        stage, deadline = name, time.monotonic() + stage_timeout_s
        if report:
            report(name)

    def chunks(answers: IO[bytes]) -> Iterator[bytes]:
        while select.select([answers], [], [], max(0.0, deadline - time.monotonic()))[0]:
            chunk = os.read(answers.fileno(), 1 << 16)
            if not chunk:
                return
            yield chunk
        raise AgentError(
            f"stopped after {stage_timeout_s:g} s in the {stage} stage. If it needs more, raise --timeout."
        )

    with log.open("ab") as output, _worker(store, python, image, output) as process:
        assert process.stdin and process.stdout
        logged_before = output.tell()
        try:
            process.stdin.write(call_line(function, request))
            process.stdin.flush()
            reply: T
            (reply,) = read_answer(function, split_lines(chunks(process.stdout)), begin_stage)
        except (EOFError, BrokenPipeError, ProtocolError):
            last_output = read_tail(log, 600, logged_before)
            raise AgentError(_cause_of_death(process, image is not None, stage, last_output)) from None
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_GRACE_S)
        return reply


def read_tail(path: Path, size: int, not_before: int = 0) -> str:
    with path.open("rb") as file:
        file.seek(max(not_before, path.stat().st_size - size))
        return file.read(size).decode(errors="replace")


@contextlib.contextmanager
def _worker(
    store: Store, python: Optional[str], image: Optional[str], output: IO[bytes]
) -> Iterator["subprocess.Popen[bytes]"]:
    if image is None:
        with _process(agent_command(python or sys.executable, __name__, str(store.root)), output) as process:
            yield process
        return
    python = python or "python3"
    inside = agent_command(python, "jetfleet_agent.environment", *agent_command(python, __name__, str(store.root)))
    with docker.container(image, store.root, inside) as command, _process(command, output) as client:
        try:
            yield client
        finally:
            # A client that is killed while it creates the container would leave that behind, never started.
            assert client.stdin
            with contextlib.suppress(BrokenPipeError):
                client.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                client.wait(_EXIT_GRACE_S)


@contextlib.contextmanager
def _process(command: List[str], output: IO[bytes]) -> Iterator["subprocess.Popen[bytes]"]:
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env=cuda_environment(),
            start_new_session=True,
        )
    except OSError as error:
        raise AgentError(f"cannot start {command[0]}: {error.strerror}") from None
    with contextlib.suppress(BrokenPipeError), process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _cause_of_death(process: "subprocess.Popen[bytes]", in_container: bool, stage: str, last_output: str) -> str:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_GRACE_S)
    status = process.returncode
    if in_container and status and status - docker.SIGNALLED in set(signal.Signals):
        status = docker.SIGNALLED - status
    if status == -signal.SIGKILL:
        return (
            f"killed in the {stage} stage, most likely for lack of memory (swap does not serve the GPU). "
            "Try a smaller batch or workspace."
        )
    how = f"crashed with {signal.Signals(-status).name}" if status and status < 0 else f"ended with status {status}"
    last_lines = " | ".join(last_output.strip().splitlines()[-3:])
    return f"{how} in the {stage} stage" + (f": {last_lines}" if last_lines else "")


def _die_with_caller(calls: int) -> None:
    """When the caller's end of the pipe closes, the kernel sends SIGIO to this process and all it has started."""
    fcntl.fcntl(calls, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(calls, fcntl.F_SETFL, fcntl.fcntl(calls, fcntl.F_GETFL) | os.O_ASYNC)
    if select.select([calls], [], [], 0)[0]:
        raise CallerGone


def main() -> None:
    with contextlib.suppress(OSError):
        # When memory runs out, the kernel should take this process rather than the job or sshd.
        Path("/proc/self/oom_score_adj").write_text("1000")
    server = Server(Store(Path(sys.argv[1])))
    with contextlib.suppress(CallerGone):
        call = server.next_call()
        _die_with_caller(server.calls.fileno())
        server.answer(call)
    sys.stdout.flush()
    os._exit(0)  # unloading torch or CUDA can take seconds, or hang
