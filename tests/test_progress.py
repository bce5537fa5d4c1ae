"""How a board's ending shows while the others work."""

import threading

import pytest
from rich.console import Console

from jetfleet import progress
from jetfleet.errors import BoardError
from tests.bench.kit import eventually


def fail(shown, name):
    with pytest.raises(BoardError), shown.following(name):
        raise BoardError("no route to host")


def test_plain_lines_name_a_failure_while_the_command_goes_on(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_REPEAT_S", 0)
    with progress.BoardProgress(["tx2", "orin"]) as shown:
        fail(shown, "tx2")
        eventually(lambda: "tx2: stopped: no route to host" in capsys.readouterr().err)


def test_a_command_that_ends_at_once_leaves_the_failure_to_its_own_message(capsys):
    before = set(threading.enumerate())
    with progress.BoardProgress(["tx2"]) as shown:
        fail(shown, "tx2")
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert capsys.readouterr().err == ""


def test_on_a_terminal_a_failed_board_is_not_done(monkeypatch):
    terminal = Console(force_terminal=True, force_interactive=True, color_system=None, width=80, height=20)
    monkeypatch.setattr(progress, "err", terminal)
    with terminal.capture() as screen, progress.BoardProgress(["tx2", "orin"]) as shown:
        fail(shown, "tx2")
        with shown.following("orin"):
            pass
        terminal.print()
    assert "tx2 no route to host orin done" in " ".join(screen.get().split())
