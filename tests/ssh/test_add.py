import subprocess

import pytest

from jetfleet import inventory
from tests.ssh.terminal import Terminal


def fingerprint(board):
    return subprocess.check_output(["ssh-keygen", "-lf", "-"], input=board.host_key.public, text=True).split()[1]


def test_from_nothing_to_key_logins(home, boards, ctl):
    board = boards.start("agx-xavier", numeric=False, authorized=False)
    board.run("mkdir .ssh; printf '# a last line without its end' > .ssh/authorized_keys", user=board.user)
    with Terminal(ctl, "add", "xavier01", board.address, "--tag", "lab,rack") as user:
        user.answer("Trust it?", "yes")
        assert fingerprint(board) in user.screen
        user.answer("password:", "mistyped")
        user.answer("password:", board.password)
        assert user.finish() == 0
    assert "AGX Xavier, JetPack 5.1.2" in user.screen
    assert board.password not in user.screen
    assert inventory.load()["xavier01"] == inventory.Device("xavier01", board.address, ("lab", "rack"))

    files = ["-F", "none", "-i", home.ssh / "id_ed25519", f"-oUserKnownHostsFile={home.known_hosts}"]
    subprocess.run(
        ["ssh", *files, "-oBatchMode=yes", "-oIdentityAgent=none", f"ssh://{board.address}", "true"], check=True
    )


@pytest.mark.parametrize("server", ["", "PasswordAuthentication no\nKbdInteractiveAuthentication yes"])
def test_unattended_with_the_key_that_the_user_has(home, boards, ctl, server):
    board = boards.start(None, numeric=False, authorized=False, sshd_config=server)
    public = home.keygen("id_ecdsa", "-t", "ecdsa")
    ctl("add", "a", board.address, "--fingerprint", fingerprint(board), env={"CTL_SUDO_PASSWORD": board.password})
    assert board.path("/home/nvidia/.ssh/authorized_keys").read_text().split()[:2] == public.split()[:2]
    assert home.output(board.address) == "nvidia@machine"


def test_a_key_that_the_board_ignores_is_reported(boards, ctl):
    board = boards.start(None, numeric=False, authorized=False)
    board.run("chmod 777 /home/nvidia")
    assert "does not accept it" in ctl("add", "a", board.address, "--yes", input=f"{board.password}\n").stderr


@pytest.mark.parametrize(
    ("flags", "typed", "message"),
    [
        ([], "no\n", "not trusted"),
        ([], "", "not trusted"),
        (["--yes", "--fingerprint", "SHA256:other"], "", "not SHA256:other"),
        (["--yes"], "a\nb\nc\n", "refused the password"),
        (["--yes"], "a\n", "refused the password. Check the user name and the password."),
    ],
)
def test_a_failed_meeting_adds_nothing(home, board, ctl, flags, typed, message):
    assert message in ctl("add", "a", board.address, *flags, input=typed, exit_code=3).stderr
    assert list(inventory.load()) == ["local"]
    assert home.known_hosts.exists() == ("password" in message)


def test_a_name_is_not_taken_over(home, ctl):
    ctl("add", "a", "me@first.example", "--offline")
    assert "ctl remove a" in ctl("add", "a", "me@second.example", "--offline", exit_code=2).stderr
    ctl("remove", "a", "local", exit_code=2)
    assert inventory.load()["a"].host == "me@first.example"
    ctl("remove", "a")
    assert list(inventory.load()) == ["local"]
