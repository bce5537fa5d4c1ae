"""Keeping off a board that someone else holds. Importing a library or taking an upload would show in their figures.

The lock is only looked at. Were it held for an upload, a laptop closed meanwhile would keep the board from everyone.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from jetfleet.bench.contact import Contact
from jetfleet.cache import Cache
from jetfleet.errors import BoardBusy, CtlError, LinkLost
from jetfleet_agent.facts import read_holder
from jetfleet_agent.lock import busy_message
from jetfleet_agent.records.blob import Blob
from jetfleet_agent.records.facts import Holder

R = TypeVar("R")

_POLL_S = 0.25


class Turn:
    """Without `wait`, a holder is an error. `cancelled` is the file by which the user ends the wait."""

    def __init__(self, contact: Contact, wait: bool, cancelled: Path | None = None) -> None:
        self._contact, self._wait, self._cancelled = contact, wait, cancelled
        self._seen: Holder | None = None

    def await_free(self) -> None:
        while True:
            try:
                return self._wait_while(lambda: self._contact.board.agent.call(read_holder, None))
            except LinkLost as error:
                self._contact.prepare_to_reconnect(error)

    def ask(self, question: Callable[[], R]) -> R:
        """Once more when the board is free, if it refuses as busy."""
        while True:
            try:
                return question()
            except BoardBusy:
                self.await_free()

    def push(self, cache: Cache, blobs: Iterable[Blob]) -> None:
        """It pauses if someone takes the board meanwhile, as another who queued may."""

        def between_parts(progress: str) -> None:
            self._contact.heard(progress)
            self._wait_while(lambda: self._seen)

        self.await_free()
        over = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[over], daemon=True)
        watcher.start()
        try:
            self._contact.board.push(cache, blobs, between_parts)
        finally:
            over.set()
            watcher.join()

    def _watch(self, over: threading.Event) -> None:
        if over.wait(_POLL_S):
            return  # a short upload is spared the second session
        # A lost link is the upload's to report.
        with contextlib.suppress(CtlError), contextlib.closing(self._contact.board.open_session()) as session:
            while not over.is_set():
                self._seen = session.call(read_holder, None)
                over.wait(_POLL_S)
        self._seen = None

    def _wait_while(self, ask: Callable[[], Holder | None]) -> None:
        named = None
        while holder := ask():
            if not self._wait:
                raise BoardBusy(busy_message(holder.describe()))
            if self._cancelled and self._cancelled.exists():
                raise CtlError("cancelled")
            self._contact.heard(None if holder.purpose == named else f"waiting for {holder.describe()}")
            named = holder.purpose
            time.sleep(_POLL_S)
