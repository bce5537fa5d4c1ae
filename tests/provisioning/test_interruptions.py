"""However a run ends, the next one converges."""

import signal

import pytest

from tests.bench.kit import eventually
from tests.provisioning.conftest import EXAMPLE, stock_example
from tests.provisioning.depot import wheel

# In every Python that root starts, pip included: die just before a change, the first time that it comes up.
DIE_BEFORE_CHANGES = """\
import functools, os, re, subprocess

def die_once(change):
    with open("/var/lib/deaths", "a+") as deaths:
        deaths.seek(0)
        if change + "\\n" in deaths.readlines() or not re.search(PATTERN, change):
            return
        print(change, file=deaths)
    os.kill(os.getpid(), 9)

def guarded(function, position, *arguments, **options):
    path = str(arguments[position])
    if re.match("/(etc|opt|home|usr/local|var/lib/jetfleet)/", path) and not re.search(r"/\\.writing|pyc", path):
        die_once(function.__name__ + " " + ascii(path))
    return function(*arguments, **options)

if os.getuid() == 0 and os.path.exists("/var/lib/deaths"):
    for name, position in {"replace": 1, "rename": 1, "unlink": 0, "mkdir": 0, "lchown": 0}.items():
        setattr(os, name, functools.partial(guarded, getattr(os, name), position))
    start = subprocess.Popen.__init__

    def guarded_start(self, command, *arguments, **options):
        die_once("start " + os.path.basename(command[0]))
        start(self, command, *arguments, **options)

    subprocess.Popen.__init__ = guarded_start
"""
ONCE_IN_EACH_STEP = "apt-get|labkit.*INSTALLER|^(replace|rename) '/(etc|opt|home|usr/local/bin)|start bash|gpasswd"
STATE = """\
find /etc/lab* /etc/.[a-z]* /opt/lab /home/nvidia /usr/local/bin /var/lib/jetfleet /var/tmp -name .jetfleet -prune \
    -o -printf '%p %u %m %l\n' | sort
cat /etc/lab.* /home/nvidia/.bashrc; id -nG nvidia; dpkg --audit; dpkg-query -W 'lab-*'
python3 -Bc 'import labkit, labcore; print(labkit.__version__, labcore.__version__)'
"""


def die_before(board, pattern):
    board.write(f"{board.site_packages}/deaths.py", f"PATTERN = {pattern!r}\n{DIE_BEFORE_CHANGES}")
    board.write(f"{board.site_packages}/deaths.pth", "import deaths\n")
    board.write("/var/lib/deaths", "")


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("module", "pattern"),
    [("tx2", ONCE_IN_EACH_STEP), pytest.param("agx-xavier", ".", marks=pytest.mark.slow)],
    ids=["in each step", "before each change"],
)
def test_killed_it_ends_as_if_undisturbed(ctl, boards, start_board, depot, provision, module, pattern):
    stock_example(depot)
    calm, board = start_board(module, name="calm"), start_board(module)
    die_before(board, pattern)

    for _ in range(80):
        provision(EXAMPLE, exit_code=None)
        if provision.finished.returncode == 0:
            break
        boards.enroll(ctl, [board])

    deaths = board.path("/var/lib/deaths").read_text()
    places = ["apt-get", "INSTALLER", "/opt/lab", "lab.conf", ".bashrc", "bin/lab", "bash", ".txt", ".json", "gpasswd"]
    assert provision.finished.returncode == 0 and all(place in deaths for place in places), deaths
    board.path("/var/lib/deaths").unlink()
    disturbed, undisturbed = (set(each.run(STATE).stdout.splitlines()) for each in (board, calm))
    assert disturbed == undisturbed


def test_a_wheel_whose_metadata_came_before_the_rest_is_installed_again(board, depot, provision):
    files = {"big-1.0.dist-info/METADATA": "", "big/__init__.py": ""}
    steps = [{"pip": [depot.add_file(*wheel("big", "1.0", files))]}]
    die_before(board, "mkdir .*/big'")
    assert "SIGKILL" in provision.failure(steps)["detail"]

    assert provision.statuses(steps) == ["changed"]

    assert board.path(f"{board.site_packages}/big/__init__.py").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_command_stops_with_the_host_and_runs_again(ctl, board, provision, number):
    script = (
        "touch /opt/made; [ -e /opt/pid ] || { echo $$ >/opt/new; mv /opt/new /opt/pid; sleep 300; }; touch /opt/end"
    )
    steps = [{"shell": {"run": script, "creates": "/opt/made"}}]
    with ctl.start("provision", *provision.arguments(steps)) as running:
        eventually(board.path("/opt/pid").exists)
        running.send_signal(number)
        assert "Traceback" not in running.communicate()[1]

    eventually(lambda: not board.path(f"/proc/{board.path('/opt/pid').read_text().strip()}").exists())
    assert provision.statuses(steps) == ["changed"] and board.path("/opt/end").exists()


def test_a_board_that_is_being_provisioned_is_busy(ctl, board, provision):
    steps = [{"shell": "touch /opt/begun; until [ -e /opt/go ]; do sleep 0.05; done"}]
    with ctl.start("provision", *provision.arguments(steps)) as running:
        eventually(board.path("/opt/begun").exists)
        assert "busy: held by nvidia" in provision(steps, exit_code=3)["error"]
        board.write("/opt/go", "")
        assert running.wait() == 0


def test_what_an_abandoned_run_left_in_roots_store_is_cleared(board, provision):
    left = [f"/var/cache/jetfleet/{path}" for path in ("blobs/wheel", "incoming/half", "agents/old/serve.py")]
    for path in left:
        board.write(path, "x")
    board.run("touch -d '2 days ago' /var/cache/jetfleet/agents/old")

    assert provision.statuses([{"directory": "~"}]) == ["ok"]

    assert not any(board.path(path).exists() for path in left)
