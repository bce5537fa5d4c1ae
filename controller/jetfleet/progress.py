"""What each board is doing: a live line each on a terminal, plain lines elsewhere."""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from jetfleet.errors import CtlError
from jetfleet.terminal import err, plain, say, showing

if TYPE_CHECKING:
    from rich.table import Table

# In plain lines, a stage that keeps reporting, as an upload does, is repeated no more often than this.
_REPEAT_S = 5.0
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class BoardProgress(contextlib.ExitStack):
    def __init__(self, names: Iterable[str]) -> None:
        super().__init__()
        self._doing = dict.fromkeys(names, "connect")
        self._since = dict.fromkeys(self._doing, time.monotonic())
        self._printed = dict.fromkeys(self._doing, ("", 0.0))
        self._finished: set[str] = set()
        self._live = err.is_interactive

    def __enter__(self) -> "BoardProgress":
        if self._live:
            from rich.live import Live

            live = Live(console=err, get_renderable=self._lines, refresh_per_second=5, transient=True)
            self.enter_context(showing(live))
        return self

    def update(self, name: str, text: str) -> None:
        """Texts that agree up to their first colon are one stage, as in "upload: 3 of 9 MB"."""
        now, stage = time.monotonic(), text.partition(":")[0]
        if stage != self._doing[name].partition(":")[0]:
            self._since[name] = now
        self._doing[name] = text
        last_stage, last_time = self._printed[name]
        if not self._live and (stage != last_stage or now - last_time > _REPEAT_S):
            self._printed[name] = stage, now
            say(f"{name}: {text}")

    def note(self, name: str, text: str, style: str = "yellow") -> None:
        """A line that stays on the screen."""
        self._printed[name] = "", 0.0  # what follows it is news, even if it is the same stage again
        say(f"{name}: {text}", style)

    @contextlib.contextmanager
    def following(self, name: str) -> Iterator[None]:
        """Around all of a board's work, to show how it ended."""
        try:
            yield
        except CtlError as error:
            self._doing[name] = str(error)
            if not self._live:  # the command ends with every error, but another board may keep it going for hours
                late = threading.Timer(_REPEAT_S, say, [f"{name}: stopped: {error}", "red"])
                late.daemon = True
                self.callback(late.cancel)
                late.start()
            raise
        else:
            self._doing[name] = "done"
        finally:
            self._finished.add(name)

    def _lines(self) -> "Table":
        from rich.table import Table

        now = time.monotonic()
        table = Table.grid(padding=(0, 1))
        for name, doing in self._doing.items():
            if name in self._finished:
                table.add_row(" ", plain(name, "bold"), "", plain(doing.partition("\n")[0], "dim"))
            else:
                minutes, seconds = divmod(int(now - self._since[name]), 60)
                frame = _SPINNER[int(now * 5) % len(_SPINNER)]
                table.add_row(plain(frame, "green"), plain(name, "bold"), f"{minutes}:{seconds:02}", plain(doing))
        return table
