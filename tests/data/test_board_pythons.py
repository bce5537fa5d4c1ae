"""Scoring under the Pythons and numpy releases that boards have."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import jetfleet_agent
from jetfleet.data.selection import shuffled
from jetfleet_agent.codec import encode
from jetfleet_agent.records.data import Detector
from tests.data.kit import COLOUR, noise
from tests.data.test_scoring import reference
from tests.support.pythons import find_python, numeric_packages

SCRIPT = """
import json, pathlib, sys
import numpy as np
from jetfleet_agent.codec import decode, encode
from jetfleet_agent.records.data import PackedData, Reference
from jetfleet_agent.runtimes.lane import CallLane
from jetfleet_agent.scoring import score
from jetfleet_agent.store import Store

root, data, reference = json.load(sys.stdin)
store, data, image = Store(pathlib.Path(root)), decode(PackedData, data), np.empty((8, 3, 4, 4), np.float32)
lane = CallLane({"image": image}, lambda: {"y": image.reshape(8, 6, 8) if data.detector else image.reshape(8, 48)})
print(json.dumps(encode(score([lane], store, data, decode(Reference, reference), "fp32"))))
"""


@pytest.mark.parametrize("version", ["3.6", "3.8"])
def test_scoring_gives_the_hosts_values(kit, version):
    def scored(data):
        done = subprocess.run(
            [find_python(version), "-BW", "error", "-c", SCRIPT],
            input=json.dumps(encode([str(kit.cache.root), data, expected])),
            env={"PYTHONPATH": f"{Path(*jetfleet_agent.__path__).parent}:{numeric_packages(version)}"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    pixels = noise(21, 3, 4, 4)
    values = ((pixels / np.float32(255) - np.float32([0.1, 0.2, 0.3])[:, None, None]) / np.float32(0.7)).reshape(21, 48)
    labels = np.argsort(-values, axis=1, kind="stable")[np.arange(21), np.arange(21) % 7]
    np.savez(kit.path("d.npz"), image=pixels, labels=labels)
    data = kit.prepare(COLOUR, data="d.npz", mean="0.1,0.2,0.3", std="0.7").scoring._replace(predictions=1)
    values = values[shuffled(21)]
    expected = reference(kit.cache, 21, {"y": values})

    result = scored(data)
    assert (result["accuracy"]["top1"], result["accuracy"]["top5"]) == (1 / 7, 5 / 7)
    assert result["drift"] == {"relative_error": 0, "max_abs_error": 0, "top1_agreement": 1, "samples": 21}
    assert result["predictions"][0]["label"] == values[0].argmax()
    detected = scored(data._replace(labels=None, annotations=data.labels, detector=Detector("yolo", 4, 4)))
    assert detected["predictions"][0]["score"] == values[0, 32:].max() and detected["detections"]
