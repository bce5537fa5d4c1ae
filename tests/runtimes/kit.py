"""A machine whose TensorRT is a double, and small models for it."""

import json
import os
import subprocess
import sys

import numpy as np

from jetfleet import runs
from jetfleet.cache import Cache
from jetfleet.models.entry import ModelEntry
from jetfleet.models.prepared import prepare_model
from jetfleet_agent.files import write_record
from jetfleet_agent.records.job import CaseSpec
from tests.models.kit import run_file, save_cnn, values
from tests.support.doubles import install_tensorrt

QUICK = ("--duration", "0.02")
CNN = ("cnn.onnx", "--data", "data.npz")
SAMPLES = 20

_PRELUDE = """
import json, sys
from pathlib import Path
from jetfleet_agent.files import read_record
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.store import Store
from jetfleet_agent.worker import open_runtime
store, *cases = Store(Path(sys.argv[1])), *(read_record(Path(file), CaseSpec) for file in sys.argv[2:])
"""


class Bench:
    """`ctl bench --runtime tensorrt`, in a folder that holds the files that CNN names."""

    def __init__(self, ctl, folder):
        self.ctl, self.site, self._notes = ctl, folder / "site", folder / "notes"
        ctl.env["PYTHONPATH"] = str(self.site)
        save_labelled(ctl.folder / "data.npz", save_cnn(ctl.folder / "cnn.onnx"), SAMPLES)

    def install(self, version="10.3.0", **settings):
        install_tensorrt(self.site, version, notes=self._notes, **settings)

    def __call__(self, *arguments, exit_code=0):
        self._notes.write_text("")
        done = self.ctl("bench", "--runtime", "tensorrt", *QUICK, *arguments, "--json", exit_code=exit_code)
        return json.loads(done.stdout)["cases"]

    def noted(self, event):
        """What the double saw in the last run."""
        return [note for note in map(json.loads, self._notes.read_text().splitlines()) if note["event"] == event]

    def repeats(self):
        """The raw samples of each row of the only run."""
        [file] = self.stored("run.json")
        return [case.repeats for case in runs.load(file).cases]

    def stored(self, pattern):
        return sorted(self.ctl.home.rglob(pattern))


def save_labelled(path, model, count):
    """The labels are the model's own answers."""
    images = values(count, 3, 8, 8)
    [logits] = run_file(model, image=images)
    np.savez(path, image=images, labels=logits.argmax(axis=1))


def start_jetson(boards, folder, module, version, python=None, **settings):
    """Without its power monitor, so that no case waits for a sensor."""
    site = install_tensorrt(folder / module, version, notes="/tmp/notes", **settings)
    board = boards.start(module, python=python, import_path=[site])
    board.run("rm -r /sys/bus/i2c")
    return board


def outcomes(cases):
    return [case["reason"] or case["status"] for case in cases]


def case_of(folder, entry, precision="fp32", form="fp32", batch=1, version="10.3.0", runtime="tensorrt"):
    """As a board would get it. The folder's cache stands in for the board's store."""
    model = prepare_model(ModelEntry.model_validate(entry), Cache(folder / "store"))
    graph = model.graph(form, batch, runtime, version)
    return CaseSpec(1, runtime, precision, batch, model.inputs(batch), graph, model.data.scoring, torch=model.torch)


def in_a_worker(folder, site, cases, code, under=()):
    """The JSON that `code` prints last, in a process that has `store`, `cases` and `open_runtime`."""
    files = [folder / f"case-{number}" for number in range(len(cases))]
    for file, case in zip(files, cases, strict=True):
        write_record(file, case)
    command = [*under, sys.executable, "-c", _PRELUDE + code, folder / "store", *files]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
