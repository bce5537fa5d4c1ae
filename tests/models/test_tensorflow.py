import importlib.util
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jetfleet.cache import Cache
from jetfleet.models.conversion import _SPARING_MEMORY
from jetfleet.models.entry import ModelEntry
from jetfleet.models.prepared import prepare_model
from tests.data.kit import as_saved
from tests.models.kit import build_with_rtx, distance
from tests.support.requirements import require


def with_tensorflow(case, folder):
    require(importlib.util.find_spec("tf2onnx"), "needs the tensorflow extra")
    command = [sys.executable, "-m", "tests.models.tensorflow_cases", case, folder]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, env=os.environ | _SPARING_MEMORY
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads((folder / "outcome.json").read_text())


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return with_tensorflow("small", tmp_path_factory.mktemp("tensorflow"))


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "saved", "frozen.pb", "sized", "pair"])
def test_every_form_gives_tensorflows_outputs_and_a_graph_for_old_releases(outcomes, name):
    assert isinstance(outcomes[name], dict), outcomes[name]
    assert outcomes[name]["error"] < 1e-5
    assert outcomes[name]["named"]
    assert "T" in outcomes[name]["attributes"] and "grad_a" not in outcomes[name]["attributes"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("m.weights.h5", "it holds weights alone. Save the whole model"),
        ("open.keras", "for example --shape image=1x224x224x3."),
        ("lambda.keras", "the Python code of a Lambda layer, which is refused"),
        ("lambda.h5", "the Python code of a Lambda layer, which is refused"),
        ("short.pb", "TensorFlow cannot load it"),
    ],
)
def test_what_cannot_be_converted_says_why(outcomes, name, said):
    assert said in outcomes[name]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_keras_vgg16_through_ctl_bench_and_the_real_builder(ctl):
    expected = np.array(with_tensorflow("vgg16", ctl.folder))
    done = ctl("bench", "vgg16.keras", "--data=data.npz", "--precision=fp32", "--duration=0.1", "--json")
    (case,) = json.loads(done.stdout)["cases"]
    assert (case["status"], case["drift"]["relative_error"] < 1e-4) == ("ok", True)
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"VGG16: converted in {peak_gb:.1f} GB")
    assert peak_gb < 14
    cache = Cache(ctl.home / ".cache/jetfleet")
    model = prepare_model(ModelEntry(path=ctl.folder / "vgg16.keras", data=ctl.folder / "data.npz"), cache)
    from_library = distance(as_saved(np.load(cache.path(model.reference.outputs))["predictions"]), expected)
    assert from_library < 1e-4
    print(f"VGG16: host {from_library:.1e} from TensorFlow, board {case['drift']['relative_error']:.1e} from host")
    assert build_with_rtx(model, "fp16", 1, cache)[1] == {"HALF"}
