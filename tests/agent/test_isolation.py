"""A measuring process that crashes, is killed or hangs costs one call."""

import sys
from pathlib import Path

import pytest

from jetfleet_agent.errors import AgentError
from jetfleet_agent.isolation import call_isolated
from jetfleet_agent.store import Store
from tests.bench.kit import eventually

HANDLERS = """
import os, signal, subprocess, time
from jetfleet_agent.protocol import handler

@handler
def misbehave(store, how: str, report: object) -> str:
    os.write(1, b"native noise\\n")
    report("build")
    if how == "hang":
        report(str(subprocess.Popen(["sleep", "600"]).pid))
        time.sleep(600)
    if how.startswith("SIG"):
        os.kill(os.getpid(), getattr(signal, how))
    if how.isdigit():
        os._exit(int(how))
    return "fine"
"""


@pytest.fixture
def call(tmp_path, monkeypatch):
    (tmp_path / "jetfleet_faults.py").write_text(HANDLERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    from jetfleet_faults import misbehave

    def call(how, report=None, timeout_s=60):
        return call_isolated(Store(tmp_path), sys.executable, misbehave, how, tmp_path / "log", report, timeout_s)

    return call


def test_native_output_goes_to_the_log(call, tmp_path):
    assert call("well") == "fine"
    assert (tmp_path / "log").read_text() == "native noise\n"


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("SIGKILL", "killed in the build stage, most likely for lack of memory"),
        ("SIGSEGV", "SIGSEGV in the build stage: native noise"),
        ("137", "ended with status 137 in the build stage"),
    ],
)
def test_a_death_is_named(call, how, cause):
    with pytest.raises(AgentError, match=cause):
        call(how)


def test_a_hang_ends_at_its_deadline_with_all_it_started(call):
    stages = []
    with pytest.raises(AgentError, match=r"stopped after 3 s .* --timeout"):
        call("hang", stages.append, timeout_s=3)
    command = Path(f"/proc/{stages[1]}/cmdline")
    eventually(lambda: not command.exists() or not command.read_bytes(), 10)
