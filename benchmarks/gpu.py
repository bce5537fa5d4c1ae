"""`ctl bench` on a GPU, beside its floor and beside plain loops. Needs a CUDA GPU, torch, torchvision and pycuda.

The pycuda runner gets its kernels from the tests' TensorRT double, which calls torch. No figure here is TensorRT's.
"""

import argparse
import collections
import importlib
import itertools
import json
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import torch

from benchmarks import gpu_models, gpu_peers
from benchmarks.harness import CTL, command
from jetfleet import example, inventory
from jetfleet.bench.api import run_bench
from jetfleet.bench.settings import Request
from jetfleet.example.network import SmallCnn
from jetfleet_agent.profiling import median_of
from tests.support.doubles import install_tensorrt

RUNNERS = {"torch": "torch", "tensorrt": "pycuda"}  # by runtime
DTYPES = {"fp32": torch.float32, "fp16": torch.float16}
EXAMPLE = Path(*example.__path__) / "model.onnx"
SCORING_BATCH = 2048
# Most of the 10,000 test images are in the lanes from timing, so the 60,000 training images show the steady rate.
SCORED = [("t10k", "fp32"), ("t10k", "fp16"), ("train", "fp32")]
# name: (class, a sample's shape, precision, batches)
MODELS = {
    "example": (SmallCnn, (1, 28, 28), "fp32", (1, 128, 2048)),
    "resnet50": (gpu_models.resnet50, (3, 224, 224), "fp16", (1, 32)),
    "transformer": (gpu_models.Encoder, (gpu_models.TOKENS, gpu_models.WIDTH), "fp16", (1, 32)),
}


def alone(peer, *arguments):
    """In a fresh process with one stream, as a case has: kernels on a second stream slow every later one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(_on_one_stream, peer, *arguments).result()


def _on_one_stream(peer, *arguments):
    importlib.import_module("tensorrt.gpu_kernels")  # turns TF32 off, as jetfleet does
    with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
        return peer(*arguments)


def onnx_file(name, folder):
    if name == "example":
        return EXAMPLE
    make, shape, *_ = MODELS[name]
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        gpu_models.export(make(), shape, folder / f"{name}.onnx")
    return folder / f"{name}.onnx"


def torch_module(name, file, dtype):
    module = MODELS[name][0]()
    weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in onnx.load(file).graph.initializer}
    module.load_state_dict(weights, strict=False)
    return module.eval().to(dtype).cuda()


def limits_ms(name, file):
    """The floor and the copy limit, by runtime and batch."""
    _, shape, precision, batches = MODELS[name]
    dtype = DTYPES[precision]
    module = torch_module(name, file, dtype)
    graph = importlib.import_module("tensorrt.gpu_kernels").Graph(file.read_bytes(), dtype, "cuda")

    def as_the_double(batch):
        [output] = graph({"image" if name == "example" else "input": batch}).values()
        return torch.empty_like(output, dtype=torch.float32).copy_(output)

    forwards = {"torch": lambda batch: module(batch.to(dtype)).float(), "tensorrt": as_the_double}
    return {
        (runtime, batch): gpu_peers.limits_ms(forward, torch.rand(batch, *shape))
        for (runtime, forward), batch in itertools.product(forwards.items(), batches)
    }


def pycuda_loops_ms():
    from pycuda import driver

    driver.init()
    context = driver.Device(0).retain_primary_context()
    context.push()
    try:
        image = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
        return gpu_peers.pycuda_loops_ms(importlib.import_module("tensorrt"), EXAMPLE, image)
    finally:
        context.pop()


def dataloader_score(precision, images, folder):
    module = torch_module("example", EXAMPLE, DTYPES[precision])
    return gpu_peers.dataloader_score(module, images, folder, SCORING_BATCH)


def compare_loop(name, folder):
    make, _, precision, batches = MODELS[name]
    file = onnx_file(name, folder)
    model = [] if name == "example" else [file, "--arch", f"{gpu_models.__file__}:{make.__name__}"]
    flags = ["--runtime", ",".join(RUNNERS), "--precision", precision, "--batch", ",".join(map(str, batches))]
    before = alone(limits_ms, name, file)
    cases = json.loads(command([*CTL, "bench", *model, *flags, "--duration", 1, "--json"], folder)())["cases"]
    after = alone(limits_ms, name, file)
    print(f"\n{name}, {precision}, in µs\n  runner  batch       GPU     floor     above   latency    copies  pipelined")
    for case in cases:
        runtime, batch = key = case["runtime"], case["batch"]
        floor, copies = map(statistics.mean, zip(before[key], after[key], strict=True))
        gpu, latency = case["gpu_ms"]["p50"], case["latency_ms"]["p50"]
        pipelined = case["throughput"] / batch * max(floor, copies) / 1000
        print(
            f"  {RUNNERS[runtime]:<7}{batch:6}{1000 * gpu:10.1f}{1000 * floor:10.1f}{gpu / floor - 1:+10.2%}"
            f"{1000 * latency:10.1f}{1000 * copies:10.1f}{pipelined:11.1%}"
        )
    if name == "example":
        compare_latency([case for case in cases if case["batch"] == 1])


def compare_latency(cases):
    loops = alone(pycuda_loops_ms)
    print("\nBatch-1 latency of the example")
    for case in cases:
        ours = case["latency_ms"]["p50"]
        ratios = ", ".join(f"{name} loop {1000 * ms:.0f} µs ({ms / ours:.1f} ×)" for name, ms in loops.items())
        print(f"  {RUNNERS[case['runtime']]:<7}{1000 * ours:6.1f} µs; {ratios}")


def compare_scoring(precision, images, folder, rounds):
    results = collections.defaultdict(list)

    def keep(case, result):  # a run file does not hold the time that scoring took
        runner, accuracy = RUNNERS[case.runtime], result.score.accuracy
        results[runner].append((1000 * result.score.seconds, accuracy.top1))
        gpu_ms = math.ceil(accuracy.samples / SCORING_BATCH) * median_of(result.repeats[0].timings.gpu_ms)
        results[f"{runner}, GPU alone"].append((gpu_ms, accuracy.top1))

    flags = {"runtime": list(RUNNERS), "precision": precision, "batch": SCORING_BATCH, "duration": 0.2}
    request = Request.of(flags | {"data": str(images)})
    for _ in range(rounds):
        results["DataLoader"].append(alone(dataloader_score, precision, images, folder))
        run_bench(request, inventory.select(["local"], None, False), keep=False, on_result=keep)
    medians = {name: statistics.median(ms for ms, _ in found) for name, found in results.items()}
    print(f"\nScoring {images.name} at batch {SCORING_BATCH}, {precision}")
    for name, ms in medians.items():
        rounds_ms = " ".join(f"{each:.2f}" for each, _ in results[name])
        ratio, top1 = medians["DataLoader"] / ms, results[name][0][1]
        print(f"  {name:<18}{ms:8.2f} ms{ratio:7.0f} ×   top-1 {top1:.2%}   rounds {rounds_ms}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(MODELS)}, scoring; default: all")
    parser.add_argument("--idx", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--rounds", type=int, default=3, help="of the scoring comparison")
    arguments = parser.parse_args()
    multiprocessing.set_forkserver_preload([gpu_peers.__name__])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        site = str(install_tensorrt(folder / "site", "10.3.0", pycuda=False))
        sys.path.insert(0, site)
        os.environ.update(HOME=scratch, PYTHONPATH=os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")])))
        print(f"{alone(torch.cuda.get_device_name)}, torch {torch.__version__}")
        for part in arguments.parts or [*MODELS, "scoring"]:
            if part == "scoring":
                for split, precision in SCORED:
                    images = arguments.idx.absolute() / f"{split}-images-idx3-ubyte.gz"
                    compare_scoring(precision, images, folder, arguments.rounds)
            else:
                compare_loop(part, folder)


if __name__ == "__main__":
    main()
