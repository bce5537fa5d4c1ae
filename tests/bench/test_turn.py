"""An upload on a board that someone takes meanwhile. tests/faults/test_lock.py has the rest, on a real board."""

import threading
from unittest import mock

import pytest

from jetfleet.bench.contact import Contact
from jetfleet.bench.turn import Turn
from jetfleet.errors import BoardError, CtlError, LinkLost
from jetfleet_agent.records.facts import Holder
from tests.bench.kit import eventually

HOLDER = Holder("student", "run 7", 1.0)


class TakenBoard:
    """Someone takes it at the first part, and gives it back once they have been waited for. The upload ends then."""

    def __init__(self):
        self.device, self.holder, self.freed = mock.Mock(), None, threading.Event()
        self.agent = mock.Mock(call=lambda *_: self.holder)
        self.progress = mock.Mock(update=self.hear)
        self.parts = self.parts_at_pause = self.parts_when_freed = 0

    def open_session(self):
        return self.agent

    def push(self, cache, blobs, report):
        def send_part():
            self.parts += 1
            report("upload")
            return self.freed.is_set()

        self.holder = HOLDER
        eventually(send_part)

    def hear(self, name, text):
        if text.startswith("waiting for student (run 7)"):
            self.parts_at_pause = self.parts
            threading.Timer(0.3, self.free).start()

    def free(self):
        self.parts_when_freed, self.holder = self.parts, None
        self.freed.set()


def turn_on(board, tmp_path, wait=True):
    return Turn(Contact(board, board.progress, reconnect_s=60), wait, tmp_path / "cancelled")


def test_an_upload_pauses_until_the_board_is_free_again(tmp_path):
    board = TakenBoard()
    turn_on(board, tmp_path).push(None, [])
    assert board.parts_at_pause == board.parts_when_freed > 0


def test_without_wait_the_upload_ends_as_busy(tmp_path):
    with pytest.raises(BoardError, match="busy: held by student"):
        turn_on(TakenBoard(), tmp_path, wait=False).push(None, [])


def test_cancelling_ends_the_wait(tmp_path):
    (tmp_path / "cancelled").touch()
    with pytest.raises(CtlError, match="cancelled"):
        turn_on(TakenBoard(), tmp_path).push(None, [])


def test_the_wait_outlasts_a_lost_link(tmp_path):
    board = mock.Mock()
    board.agent.call.side_effect = [HOLDER, LinkLost("the holder has rebooted it"), None]
    turn_on(board, tmp_path).await_free()
    assert (board.reconnect.call_count, board.agent.call.call_count) == (1, 3)
