"""Whether `ctl bench`'s energy figures hold on a real GPU. It needs CUDA, torch and nvidia-ml-py.

    python -m benchmarks.energy [FOLDER]     # FOLDER keeps the run files

1. Mean power against NVML's energy counter, which jetfleet does not read, over the same windows.
2. How well five repeats agree.
3. What sampling does to the median latency. A second process samples as a job does, and is stopped and continued in
   short turns, so the two sides are interleaved.
4. That another program's load on the GPU is flagged, and a quiet GPU is not.
"""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy
import pynvml
import torch

from benchmarks.harness import CTL, command
from jetfleet import runs
from jetfleet.cache import Cache
from jetfleet.models.entry import example_entry
from jetfleet.models.prepared import prepare_model
from jetfleet.runs.record import Case
from jetfleet_agent.records.execution import Window
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.runtimes.lane import Lane
from jetfleet_agent.runtimes.torch import Torch

TURN_S = 0.11  # longer than the sampler sleeps, so each of its turns holds a reading
TURNS = 50

SAMPLER = """
import sys
from jetfleet_agent.sensors.sources import ROOT, Sensors
sensors = Sensors(ROOT)
with sensors.recording():
    assert sensors.meter.name == "nvml"
    print("ready", flush=True)
    sys.stdin.read()
"""

# It holds its context idle until a line arrives, and then keeps the GPU busy for about half of the time.
FOREIGN_LOAD = """
import sys, time, torch
matrix = torch.rand(4096, 4096, device="cuda")
(matrix @ matrix).sum().item()
print("ready", flush=True)
sys.stdin.readline()
while True:
    start = time.monotonic()
    (matrix @ matrix).sum().item()
    time.sleep(time.monotonic() - start)
"""


class Bench:
    def __init__(self, home: Path, kept: Path) -> None:
        self.home, self.kept = home, kept

    def run(self, name: str, *flags: object) -> Case:
        arguments = [*CTL, "bench", "--runtime", "torch", "--precision", "fp32", "--json", *flags]
        folders = {f"XDG_{kind}_HOME": self.home / kind for kind in ("CACHE", "CONFIG", "DATA", "STATE")}
        run_id = json.loads(command(arguments, self.home, HOME=self.home, **folders)())["id"]
        [file] = self.home.rglob(f"{run_id}/run.json")
        (self.kept / f"{name}.json").write_bytes(file.read_bytes())
        [case] = runs.load(file).cases
        return case

    def is_measuring(self) -> bool:
        for journal in self.home.rglob("jobs/*/journal"):
            with contextlib.suppress(FileNotFoundError):
                if '"measure"' in journal.read_text().splitlines()[-1]:
                    return True
        return False


@contextlib.contextmanager
def meanwhile(step: Callable[[], None], every_s: float) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(every_s):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Counter:
    """NVML's running total of energy, with the moment at which it took each value."""

    def __init__(self) -> None:
        self.gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
        self.steps: list[tuple[float, float]] = []

    def look(self) -> None:
        joules = pynvml.nvmlDeviceGetTotalEnergyConsumption(self.gpu) / 1e3
        if not self.steps or joules != self.steps[-1][1]:
            self.steps.append((time.monotonic(), joules))

    def watts(self, window: Window) -> float:
        """The slope of a line through the steps, which evens out how late each was seen."""
        times, joules = zip(*(step for step in self.steps if window.start <= step[0] <= window.end), strict=True)
        return float(numpy.polyfit(numpy.array(times) - window.start, numpy.array(joules) - joules[0], 1)[0])


def energy_and_repeats(bench: Bench) -> list[bool]:
    counter = Counter()
    with meanwhile(counter.look, 0.01):
        case = bench.run("repeats", "--batch", 2048, "--repeat", 5)
    assert case.power, case.missing
    print(f"Batch 2048, default windows; idle {case.power.idle_w:.1f} W\n  seconds  jetfleet W  counter W  mJ/sample")
    errors, energies = [], []
    for timings, telemetry in case.repeats:
        assert telemetry.power
        window, ours, theirs = timings.window, telemetry.power.mean_w, counter.watts(timings.window)
        errors.append(abs(ours / theirs - 1))
        energies.append(telemetry.power.mj_per_sample)
        print(f"  {window.end - window.start:7.2f}  {ours:10.1f}  {theirs:9.1f}  {energies[-1]:9.5f}")
    spread = (max(energies) - min(energies)) / numpy.median(energies)
    return [
        verdict(f"furthest from NVML's counter: {max(errors):.2%} (limit 3%)", max(errors) <= 0.03),
        verdict(f"range of five repeats: {spread:.2%} (limit 2%)", spread <= 0.02),
        verdict(f"on a quiet GPU: {other_load(case) or 'no other load'}", not other_load(case)),
    ]


def cost_of_sampling() -> list[bool]:
    def turn_us(lane: Lane) -> list[float]:
        ends = [time.monotonic()]
        while ends[-1] < ends[0] + TURN_S:
            lane.submit()
            lane.wait()
            ends.append(time.monotonic())
        return list(1e6 * numpy.diff(ends))

    signals = {"sampling": signal.SIGCONT, "stopped": signal.SIGSTOP}
    turns: dict[str, list[list[float]]] = {side: [] for side in signals}
    with example_lane() as lane, companion(SAMPLER) as sampler:
        for _ in range(TURNS):
            for side, number in signals.items():
                sampler.send_signal(number)
                turns[side].append(turn_us(lane))
    print(f"\nLatency at batch 1, in {TURNS} turns of {TURN_S} s for each side")
    medians = {}
    for side, samples in turns.items():
        medians[side], p99 = numpy.percentile(numpy.concatenate(samples), [50, 99])
        print(f"  {side:<9} p50 {medians[side]:7.2f} µs  p99 {p99:7.2f} µs  n {sum(map(len, samples))}")
    ratios = [numpy.median(on) / numpy.median(off) for on, off in zip(*turns.values(), strict=True)]
    moved, margin = medians["sampling"] / medians["stopped"] - 1, 2 * numpy.std(ratios, ddof=1) / TURNS**0.5
    return [verdict(f"sampling moves p50 by {moved:+.2%} ± {margin:.2%} (limit 1%)", abs(moved) < 0.01)]


@contextlib.contextmanager
def example_lane() -> Iterator[Lane]:
    """What the torch runtime times latency on."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Cache(Path(folder))
        model = prepare_model(example_entry(), cache)
        graph = model.graph("fp32", 1, "torch", torch.__version__)
        case = CaseSpec(1, "torch", "fp32", 1, model.inputs(1), graph, model.data.scoring, torch=model.torch)
        with Torch(cache, case).load() as loaded:
            yield loaded.runners[0].direct


@contextlib.contextmanager
def companion(program: str) -> Iterator[subprocess.Popen]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], bufsize=0, **pipes) as process:
        try:
            assert process.stdout.readline(), "the other process did not start"
            yield process
        finally:
            process.kill()


def foreign_load(bench: Bench) -> list[bool]:
    with companion(FOREIGN_LOAD) as other:

        def start_once_measuring() -> None:
            if not other.stdin.closed and bench.is_measuring():
                other.stdin.close()

        with meanwhile(start_once_measuring, 0.05):
            late = bench.run("load-during", "--batch", 2048)
        early = bench.run("load-before", "--batch", 2048)
    print("\nAnother program on the GPU")
    cases = {"started during the case": late, "there from the start": early}
    return [verdict(f"{when}: {other_load(case)}", "GPU" in other_load(case)) for when, case in cases.items()]


def other_load(case: Case) -> str:
    return "".join(warning.message for warning in case.warnings if warning.code == "other-load")


def verdict(text: str, met: bool) -> bool:
    print(f"  {'met   ' if met else 'MISSED'} {text}", flush=True)
    return met


def main() -> None:
    pynvml.nvmlInit()
    if pynvml.nvmlDeviceGetCount() != 1:
        raise SystemExit("run this where NVML sees one GPU, so that the counter is that of the GPU under test")
    print(pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0)), "driver", pynvml.nvmlSystemGetDriverVersion())
    with tempfile.TemporaryDirectory() as home:
        bench = Bench(Path(home), Path(sys.argv[1] if sys.argv[1:] else home))
        met = [*energy_and_repeats(bench), *foreign_load(bench), *cost_of_sampling()]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
