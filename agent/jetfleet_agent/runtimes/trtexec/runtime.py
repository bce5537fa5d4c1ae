"""Building and measuring a case by running trtexec."""

import math
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

import numpy

from jetfleet_agent import profiling, scoring
from jetfleet_agent.errors import AgentError, Unsupported
from jetfleet_agent.records.data import Score
from jetfleet_agent.records.execution import Engine, Pacing, Profile, Timings
from jetfleet_agent.records.job import CaseSpec, Measurement
from jetfleet_agent.records.notice import Notice
from jetfleet_agent.runtimes import engine_layers, trtexec_program
from jetfleet_agent.runtimes.engine_cache import BuildCache, BuildLog
from jetfleet_agent.runtimes.engine_layers import EngineLayer
from jetfleet_agent.runtimes.lane import CallLane
from jetfleet_agent.runtimes.runtime import Runtime, graph_file
from jetfleet_agent.runtimes.trtexec import reports
from jetfleet_agent.runtimes.trtexec.flags import Flags, seconds, warm_up_ms
from jetfleet_agent.runtimes.trtexec.reports import Line
from jetfleet_agent.runtimes.versions import Release
from jetfleet_agent.store import Store

TRIAL_RUNS = 10
_NOT_LOADED = r"Engine (could not be created|creation failed|set up failed|deserialization failed)|Error opening engine"
_NOT_CAPTURED = r"CUDA graph capture failed|not permitted under CUDA graph capture|--useCudaGraph flag has been ignored"


class _Failed(AgentError):
    log = ""


class Trtexec(Runtime):
    def __init__(self, store: Store, spec: CaseSpec) -> None:
        super().__init__(store, spec)
        program, library = trtexec_program.find(), trtexec_program.probe()
        if program is None or library.version is None:
            raise Unsupported(str(library.problem))
        self._program, self._version, self._release = program, library.version, Release.parse(library.version)
        self._flags = Flags(self._release, spec, self.plugin_files())
        self._cache = BuildCache(self, ["trtexec", library.version])
        self._engine = self._cache.engine(spec.execution.dla)

    def is_built(self) -> bool:
        return self._engine.is_intact()

    def build(self) -> None:
        started = time.monotonic()
        with graph_file(self.store, self.spec.graph) as model, self.store.scratch() as folder:
            engine, timings, layers = folder / "engine", folder / "timings", folder / "layers.json"
            if self._cache.timings().read():
                timings.write_bytes(self._cache.timings().read() or b"")

            def attempt(dynamic: bool) -> List[Line]:
                settings = self._flags.build(engine, self._cache.workspace_mib, timings, layers, dynamic)
                return self._run("build the engine", [*self._flags.model(model), *settings])

            try:
                log = _text(attempt(dynamic=True))
            except _Failed as failure:
                if "Static model does not take explicit shapes" not in failure.log:
                    raise
                log = _text(attempt(dynamic=False))
            if not engine.exists():
                raise AgentError(f"trtexec {self._release} saved no engine: {engine_layers.errors_in(log)}")
            if timings.exists():
                self._cache.timings().write(timings.read_bytes())
            blocks = len(engine_layers.placed_on("DLA", log))
            self._engine.save(engine.read_bytes(), BuildLog(time.monotonic() - started, blocks, None, _read(layers)))

    def measure(self, pacing: Pacing, scored: bool, report: Callable[[str], None]) -> Measurement:
        log = self._engine.log
        layers = engine_layers.read_inspection(log.inspection)
        engine = engine_layers.obtained(
            self._engine.describe(self._version), log, layers, self.spec, self.spec.execution.dla
        )
        if self._release.before(7):
            return self._measure_before_7(engine, pacing, scored)
        with self.store.scratch() as folder:
            inputs = self._first_batch()
            files = {name: folder / f"input-{index}" for index, name in enumerate(inputs)}
            for name, values in inputs.items():
                files[name].write_bytes(values.tobytes())
            times, outputs = folder / "times.json", folder / "outputs.json"
            lines = self._infer(
                [*self._flags.timed_runs(pacing, files, times), *[f"--exportOutput={outputs}"] * scored]
            )
            timings, memcpy_ms = reports.traced_timings(lines, _read(times), warm_up_ms(pacing), self.spec.batch)
            captured = self._flags.uses_graph and not re.search(_NOT_CAPTURED, _text(lines))
            engine = engine._replace(cuda_graph=captured, no_graph_reason=None if captured else "trtexec used none")
            if not scored:
                return Measurement(engine, timings, None)
            score = self._check_outputs(inputs, _read(outputs) or "")
            if self.spec.execution.profile:
                report("profile")
                engine = engine._replace(profile=self._profile(timings, memcpy_ms, layers, files, folder))
        return Measurement(engine, timings, score)

    def _measure_before_7(self, engine: Engine, pacing: Pacing, scored: bool) -> Measurement:
        trial = reports.printed_timings(self._infer(self._flags.counted_runs(TRIAL_RUNS)), 2, 1).window
        run_s = (trial.end - trial.start) / trial.samples
        warm_up_runs = math.ceil(warm_up_ms(pacing) / 1000 / run_s)
        lines = self._infer(self._flags.counted_runs(warm_up_runs + max(TRIAL_RUNS, int(seconds(pacing) / run_s))))
        limit = f"trtexec {self._release} copies no inputs in and no outputs back"
        engine = engine._replace(
            notices=[Notice("no-copies", f"{limit}, so these times leave copies out, and the outputs are not checked")],
            profile=Profile([], None, {}, {"layers": f"trtexec {self._release} exports none"})
            if self.spec.execution.profile
            else None,
        )
        return Measurement(
            engine, reports.printed_timings(lines, warm_up_runs, self.spec.batch), _unscored(limit) if scored else None
        )

    def _first_batch(self) -> Dict[str, Any]:
        """In the engine's types, since trtexec reads raw bytes."""
        narrowed = {"float64": "float32", "int64": "int32" if self._release.before(10) else "int64"}
        if self._release.before(7, 1):
            narrowed["float16"] = "float32"
        inputs = {each.name: numpy.empty(each.shape, narrowed.get(each.dtype, each.dtype)) for each in self.spec.inputs}
        self.samples.fill(0, inputs)
        return inputs

    def _check_outputs(self, inputs: Dict[str, Any], exported: str) -> Score:
        outputs = reports.outputs(exported, self.spec.batch if self._flags.implicit_batch else None)
        if set(outputs) != set(self.spec.graph.outputs):
            return _unscored("trtexec exported no outputs of a known shape")
        data = self.spec.data
        first = data._replace(samples=min(data.samples, self.spec.batch), labels=None, annotations=None, detector=None)
        lane = CallLane(inputs, lambda: outputs)
        score = scoring.score([lane], self.store, first, self.spec.reference, self.spec.precision)
        return score._replace(missing={**score.missing, "accuracy": "trtexec runs only the first batch"})

    def _profile(
        self, timings: Timings, memcpy_ms: float, layers: List[EngineLayer], inputs: Dict[str, Path], folder: Path
    ) -> Profile:
        short_run = [self._flags.inputs(inputs), "--duration=0", "--iterations=30"]
        self._infer([*short_run, *self._flags.profile(folder / "profile.json")])
        timed = engine_layers.described(reports.layer_times(_read(folder / "profile.json") or ""), layers)
        latency_ms = profiling.median_of(timings.latency_ms)
        breakdown = profiling.share_out(latency_ms, latency_ms - memcpy_ms, memcpy_ms, 0.0)
        profile = Profile(timed, breakdown, {}, {} if timed else {"layers": "trtexec exported none"})
        command = [self._program, *self._flags.load(self._engine.file), *short_run]
        return profiling.add_nsys_trace(self.store, profile, command, [])

    def _infer(self, flags: List[str]) -> List[Line]:
        try:
            lines = self._run("run the engine", [*self._flags.load(self._engine.file), *flags])
        except _Failed as failure:
            if re.search(_NOT_LOADED, failure.log):
                self._engine.failed_to_load(engine_layers.errors_in(failure.log))
            raise
        self._engine.loaded()
        return lines

    def _run(self, action: str, flags: List[str]) -> List[Line]:
        print(" ".join(map(shlex.quote, [self._program, *flags])), flush=True)
        lines = []
        with subprocess.Popen(
            [self._program, *flags], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            assert process.stdout
            for line in process.stdout:
                lines.append(Line(time.monotonic(), line.decode(errors="replace")))
                if b" 1 runs " not in line:
                    print(line.decode("ascii", "ignore"), end="", flush=True)
        if process.returncode == 0:
            return lines
        killed = process.returncode == -signal.SIGKILL
        problem = (
            "it was killed, most likely because it ran out of memory"
            if killed
            else engine_layers.errors_in(_text(lines))
        )
        failure = _Failed(f"trtexec {self._release} could not {action}: {engine_layers.with_advice(problem)}")
        failure.log = _text(lines)
        raise failure


def _text(lines: List[Line]) -> str:
    return "".join(line.text for line in lines)


def _read(file: Path) -> Optional[str]:
    return file.read_text(encoding="utf-8", errors="replace") if file.exists() else None


def _unscored(reason: str) -> Score:
    return Score(None, None, 0.0, {"accuracy": reason, "drift": reason})
