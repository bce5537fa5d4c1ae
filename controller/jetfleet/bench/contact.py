"""Staying in touch with a board during a run: when it was last heard, and whether to try it again."""

import time

from jetfleet.board import Board
from jetfleet.errors import LinkLost
from jetfleet.progress import BoardProgress

REBOOT_S = 600.0  # a board that was rebooted on purpose is waited for this long at least


class Contact:
    def __init__(self, board: Board, progress: BoardProgress, reconnect_s: float) -> None:
        self.board, self.progress, self._reconnect_s = board, progress, reconnect_s
        self.rebooting = False
        self._heard_at: float | None = None

    def heard(self, doing: str | None = None) -> None:
        self._heard_at = time.monotonic()
        if doing is not None:
            self.progress.update(self.board.device.name, doing)

    def prepare_to_reconnect(self, error: LinkLost) -> None:
        """Raises if the board has never answered, or has been silent for too long."""
        if self._heard_at is None:
            raise error
        silent_s = time.monotonic() - self._heard_at
        if silent_s >= max(self._reconnect_s, REBOOT_S if self.rebooting else 0):
            raise LinkLost(f"{error} (no contact for {silent_s:.0f} s)")
        self.progress.update(self.board.device.name, "reboot" if self.rebooting else f"reconnect: {error}")
        self.board.reconnect()
        time.sleep(min(5.0, 0.2 + silent_s / 10))
