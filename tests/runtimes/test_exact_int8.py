"""onnxruntime's int8 on an emulated x86 CPU without VNNI."""

import platform
import shutil

import numpy as np
import pytest

from tests.models.kit import save_onnx
from tests.runtimes.kit import case_of, in_a_worker
from tests.support.requirements import require

FIRST_OUTPUTS = """
found = []
for case in cases:
    with open_runtime(store, case).load() as loaded:
        outputs = loaded.runners[0].direct.outputs()
        found.append([outputs["y"].max().item(), [each.code for each in loaded.engine.notices]])
print(json.dumps(found))
"""


@pytest.mark.slow
def test_sums_do_not_overflow_or_the_row_says_that_they_may(tmp_path):
    require(shutil.which("qemu-x86_64") and platform.machine() == "x86_64", "needs x86-64 and Debian's qemu-user")
    np.savez(tmp_path / "ones.npz", x=np.ones((4, 32), np.float32))
    cases = []
    for name, nodes in {"plain": "y = MatMul (x, w)", "shared": "a = MatMul (x, w) y = MatMul (a, w)"}.items():
        text = f"g (float[N, 32] x) => (float[N, 32] y) {{ {nodes} }}"
        model = save_onnx(tmp_path / f"{name}.onnx", text, weights={"w": np.ones((32, 32), np.float32)})
        case = case_of(tmp_path, {"path": model, "data": tmp_path / "ones.npz"}, "int8", "int8-onnxruntime")
        cases.append(case._replace(runtime="onnxruntime"))
    plain, shared = in_a_worker(tmp_path, "", cases, FIRST_OUTPUTS, under=["qemu-x86_64", "-cpu", "Haswell"])
    assert plain == [pytest.approx(32), []]
    assert shared[0] == pytest.approx(1024) or shared[1] == ["int8-overflow"]
