"""What a lane's input buffers hold, from timing to scoring."""

import numpy as np

from jetfleet.cache import Cache
from jetfleet_agent.worker import open_runtime
from tests.models.kit import save_onnx
from tests.runtimes.kit import case_of, in_a_worker

SCALING = """
import torch
class Scaling(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(4))
    def forward(self, x):
        x /= 255
        return x * self.gain
"""


def test_a_module_that_scales_its_input_in_place_is_timed_on_the_data_every_time(tmp_path):
    (tmp_path / "net.py").write_text(SCALING)
    model = save_onnx(
        tmp_path / "net.onnx",
        "net (float[N, 4] x) => (float[N, 4] y) <float[4] gain = {2, 2, 2, 2}> "
        "{ top = Constant <value_float = 255.0> () scaled = Div (x, top) y = Mul (scaled, gain) }",
    )
    np.savez(tmp_path / "x.npz", x=np.float32([[51, 102, 153, 255]]))
    entry = {"path": model, "arch": f"{tmp_path / 'net.py'}:Scaling", "data": tmp_path / "x.npz"}
    case = case_of(tmp_path, entry, version="2.11", runtime="torch")
    with open_runtime(Cache(tmp_path / "store"), case).load() as loaded:
        lane = loaded.runners[0].direct
        for _ in range(3):
            lane.submit()
            lane.wait()
            np.testing.assert_allclose(lane.outputs()["y"], [[0.4, 0.8, 1.2, 2]], rtol=1e-6)


PASSES = """
from jetfleet_agent.samples import Samples
from jetfleet_agent.scoring import batches

class Watched(Samples):
    def fill(self, start, buffers):
        filled[-1].append(start)
        return super().fill(start, buffers)

runtime, filled, found = open_runtime(store, cases[0]), [], []
runtime.build()
with runtime.load() as loaded:
    for case in [cases[0], cases[0], cases[1]]:
        filled.append([])
        found.append([each.outputs["y"].item() for each in batches(loaded.runners[0].lanes, Watched(store, case.data))])
print(json.dumps([filled[0], found]))
"""


def test_scoring_reuses_the_timed_batches_and_never_one_of_other_samples(bench, tmp_path):
    model = save_onnx(tmp_path / "same.onnx", "same (float[1, 1] x) => (float[1, 1] y) { y = Relu (x) }")
    sets = {"first": [1, 2, 3, 4, 5], "other": [6, 7, 8, 9, 10]}
    for name, numbers in sets.items():
        np.savez(tmp_path / f"{name}.npz", x=np.float32(numbers)[:, None])
    cases = [case_of(tmp_path, {"path": model, "data": tmp_path / f"{name}.npz"}) for name in sets]
    filled, found = in_a_worker(tmp_path, bench.site, cases, PASSES)
    assert filled == [4]
    assert list(map(sorted, found)) == [sets["first"], sets["first"], sets["other"]]
