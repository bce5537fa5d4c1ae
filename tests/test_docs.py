"""The README's commands run, and the manual's commands and links exist."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from PIL import Image

from jetfleet.cli.app import app
from tests.bench.kit import statuses, stored_run
from tests.data.kit import noise
from tests.models.kit import save_onnx, values
from tests.provisioning import flashed
from tests.provisioning.depot import Depot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
CLASSIFIER = """net (float[N, 3, 224, 224] image) => (float[N, 4] logits) {
    pooled = GlobalAveragePool (image)
    row = Flatten (pooled)
    logits = MatMul (row, dense)
}"""


def commands_in(page):
    blocks = re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = [line.removeprefix("$ ") for block in blocks for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ctl ")]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.timeout(900)
def test_the_readme_takes_a_flashed_board_to_a_report(ctl, boards):
    board = flashed.start_flashed(boards, "agx-xavier", authorized=False)
    (ctl.home / ".ssh").mkdir()
    (ctl.home / ".ssh/config").write_text(f"Host *\n HostName 127.0.0.1\n Port {board.port}\n")
    (ctl.folder / "bench.yaml").write_text("duration: 1\n")
    save_onnx(ctl.folder / "model.onnx", CLASSIFIER, weights={"dense": values(3, 4)})
    (ctl.folder / "images").mkdir()
    for number in range(8):
        Image.fromarray(noise(240, 320, 3, seed=number) >> number).save(ctl.folder / f"images/{number}.jpg")

    with Depot() as depot:
        flashed.stock(depot, ctl, "agx-xavier", board)
        depot.serve(ctl, board)
        ctl.env["CTL_SUDO_PASSWORD"] = board.password
        for command in commands_in(ROOT / "README.md"):
            # A board that shares its cores with other tests may well have every row flagged.
            done = ctl(*command, input="yes\n", exit_code=None if command[0] == "best" else 0)
            assert command[0] != "best" or "Best: row" in done.stdout or "flagged" in done.stdout

    run = stored_run(ctl)
    assert statuses(run) == ["ok", "ok"]
    assert {(case["runtime"], case["power"]["source"]) for case in run["cases"]} == {("tensorrt", "jtop")}
    assert run["id"] in (ctl.folder / "report.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_flags_and_links_exist(page):
    known = typer.main.get_command(app).commands
    quoted = [text.split()[1:] for text in re.findall(r"`(ctl [a-z][^`]*)`", page.read_text())]
    for name, *arguments in commands_in(page) + quoted:
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        flags = {word.partition("=")[0] for word in own if word.startswith("--")}
        assert flags <= {flag for each in known[name].params for flag in each.opts + each.secondary_opts}
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists() and (not anchor or anchor in anchors_of(linked)), f"{target}#{anchor}"
