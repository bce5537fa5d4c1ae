"""Two accounts on one board."""

import pytest

from tests.bench.kit import QUICK, as_json, eventually, read_until, statuses, stored_run, tiny_model
from tests.faults.kit import in_store, list_devices
from tests.faults.witness import JOB, WORKER, lock_is_free, processes
from tests.support.board_image import OTHER_USER


@pytest.fixture
def board(ctl, boards):
    board = boards.start(None, python="3.6")
    boards.enroll(ctl)
    list_devices(ctl, ours=board.address, theirs=f"{OTHER_USER}@127.0.0.1:{board.port}")
    tiny_model(ctl.folder / "tiny.onnx")
    return board


def write_playbook(ctl, command):
    (ctl.folder / "lab.yaml").write_text(f"steps:\n  - shell: {{run: '{command}', unless: test -e /opt/done}}\n")


def test_another_accounts_run_is_named_and_waited_for_until_it_dies(ctl, board):
    holder = as_json(ctl, "bench", "tiny.onnx", "-d", "theirs", *QUICK, "--duration", "600", "--detach")["id"]
    named = f"{OTHER_USER} (run {holder}), since "
    write_playbook(ctl, "touch /opt/done")

    assert f"held by {named}" in ctl("devices", "ours").stderr
    assert f"held by {named}" in ctl("bench", "tiny.onnx", "-d", "ours", "--plan", exit_code=3).stderr
    assert f"held by {named}" in ctl("provision", "ours", "--playbook", "lab.yaml", exit_code=3).stderr
    assert not board.path("/opt/done").exists()
    assert f"held by {named}" in ctl("bench", "tiny.onnx", "-d", "ours", *QUICK, exit_code=3).stderr

    with ctl.start("resume", "--wait") as queued:
        read_until(queued.stderr, f"waiting for {named}")
        assert statuses(stored_run(ctl)) == ["pending"]
        assert (in_store(board, "blobs"), in_store(board, "probes")) == ([], [])
        board.run(f"kill -9 $(cat /home/{OTHER_USER}/.jetfleet/jobs/*/pid)")
        queued.communicate()

    assert (queued.returncode, statuses(stored_run(ctl))) == (0, ["ok"])
    eventually(lambda: lock_is_free(board) and not processes(board, JOB) + processes(board, WORKER))


def test_a_plan_queues_only_for_libraries_that_have_not_been_tried(ctl, board):
    plan = ["bench", "tiny.onnx", "-d", "ours", *QUICK, "--plan"]

    def hold():
        return as_json(ctl, "bench", "tiny.onnx", "-d", "theirs", *QUICK, "--duration", "600", "--detach")["id"]

    holder = hold()
    with ctl.start(*plan, "--wait") as queued:
        read_until(queued.stderr, f"waiting for {OTHER_USER}")
        assert in_store(board, "probes") == []
        ctl("cancel", holder)
        assert "1 to run" in queued.communicate()[0]
    assert queued.returncode == 0

    hold()
    assert "1 to run" in ctl(*plan).stdout


def test_a_run_queues_behind_provisioning(ctl, board):
    write_playbook(ctl, "touch /opt/begun; until test -e /opt/done; do sleep 0.05; done")
    with ctl.start("provision", "ours", "--playbook", "lab.yaml") as provisioning:
        try:
            eventually(board.path("/opt/begun").exists)
            queued = ctl.start("bench", "tiny.onnx", "-d", "theirs", *QUICK, "--wait")
            assert "provision" in read_until(queued.stderr, f"waiting for {board.user} (").splitlines()[-1]
        finally:
            board.write("/opt/done", "")
        provisioning.communicate()
    queued.communicate()

    assert (provisioning.returncode, queued.returncode, statuses(stored_run(ctl))) == (0, 0, ["ok"])


def test_root_does_not_follow_a_link_in_the_locks_place(ctl, board):
    board.write("/etc/precious", "kept")
    board.run("ln -s /etc/precious /run/lock/jetfleet.lock", OTHER_USER)

    assert "jetfleet.lock" in ctl("reboot", "ours", exit_code=1).stderr
    assert board.path("/etc/precious").read_text() == "kept"
