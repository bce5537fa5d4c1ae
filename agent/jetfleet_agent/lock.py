"""One lock for each board, across accounts and controllers. The kernel frees it when its holder dies."""

import contextlib
import fcntl
import getpass
import json
import os
import stat
import time
from typing import Iterator, Optional

from jetfleet_agent.errors import AgentError, Busy
from jetfleet_agent.protocol import Report
from jetfleet_agent.records.facts import Holder

# Looking at the lock takes it for an instant, which must not count as busy.
_GLANCE_S = 0.3
_RETRY_S = 0.1


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lock_unless_held(descriptor: int) -> bool:
    """Like `try_lock`, but outlasts those who only look."""
    deadline = time.monotonic() + _GLANCE_S
    while not try_lock(descriptor):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


@contextlib.contextmanager
def board_lock(purpose: str, wait: bool, report: Optional[Report] = None) -> Iterator[None]:
    """Raises Busy unless `wait` is set, in which case `report` hears who is being waited for."""
    with _lock_file() as descriptor:
        if not lock_unless_held(descriptor):
            holder = _read_holder(descriptor).describe()
            if not wait:
                raise Busy(busy_message(holder))
            if report:
                report(f"waiting for {holder}")
            while not try_lock(descriptor):
                time.sleep(_RETRY_S)
        user = os.environ.get("SUDO_USER") or getpass.getuser()
        # The monotonic clock is the same for every process, and does not jump when the date is set.
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, json.dumps([user, purpose[:200], time.monotonic()]).encode(), 0)
        yield


def refuse_if_held() -> None:
    """Before work that would show in a holder's figures."""
    holder = current_holder()
    if holder:
        raise Busy(busy_message(holder.describe()))


def busy_message(holder: str) -> str:
    return f"busy: held by {holder}. Add --wait to queue behind it."


def current_holder() -> Optional[Holder]:
    with _lock_file() as descriptor:
        return None if try_lock(descriptor, fcntl.LOCK_SH) else _read_holder(descriptor)


def _read_holder(descriptor: int) -> Holder:
    try:
        user, purpose, since = json.loads(os.pread(descriptor, 4096, 0))
        return Holder(str(user), str(purpose), max(0.0, time.monotonic() - since))
    except (ValueError, TypeError):
        return Holder("someone", "just starting", 0.0)


@contextlib.contextmanager
def _lock_file() -> Iterator[int]:
    # The choice depends on the folder's mode and not on who asks, so that every account makes the same one.
    shared = os.path.isdir("/run/lock") and os.stat("/run/lock").st_mode & stat.S_IWOTH
    path = "/run/lock/jetfleet.lock" if shared else "/tmp/jetfleet.lock"
    if not os.path.lexists(path):
        _create(path)
    try:
        # Without O_CREAT, which a sticky folder refuses on another account's file.
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise AgentError(f"cannot open the board's lock, {path}: {error.strerror}. Remove it.") from None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink != 1:
            raise AgentError(f"the board's lock, {path}, is not a plain file. Remove it.")
        yield descriptor
    finally:
        os.close(descriptor)


def _create(path: str) -> None:
    with contextlib.suppress(FileExistsError):
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY)
        os.fchmod(descriptor, 0o666)
        os.close(descriptor)
