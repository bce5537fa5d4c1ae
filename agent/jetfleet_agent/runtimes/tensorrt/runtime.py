"""A case's engines: built once, then loaded in each measuring process."""

import contextlib
import functools
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Optional

from jetfleet_agent.errors import Unsupported
from jetfleet_agent.records.execution import Engine, LayerTime
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.runtimes import engine_layers
from jetfleet_agent.runtimes.engine_cache import BuildCache, CachedEngine
from jetfleet_agent.runtimes.engine_layers import EngineLayer
from jetfleet_agent.runtimes.gpu import GpuRunner
from jetfleet_agent.runtimes.pycuda import PyCuda
from jetfleet_agent.runtimes.runtime import LibraryRuntime, Loaded, NoProfile, Runner, per_batch
from jetfleet_agent.runtimes.tensorrt.builder import Build
from jetfleet_agent.runtimes.tensorrt.library import LOGGER, RELEASE, load_plugins, transcript, trt
from jetfleet_agent.runtimes.tensorrt.program import EngineProgram, bind, make_context
from jetfleet_agent.store import Store


class _Unit(NamedTuple):
    engine: Engine
    runners: List[Runner]
    layers: List[EngineLayer]


class TensorRt(LibraryRuntime):
    def __init__(self, store: Store, spec: CaseSpec) -> None:
        super().__init__(store, spec)
        self._cuda = PyCuda()
        self._cache = BuildCache(self, [trt.__name__, trt.__version__, self._cuda.name])
        self._shapes = {tensor.name: tensor.shape for tensor in spec.inputs}
        self._alive: List[Any] = []  # each must outlast those after it

    def is_built(self) -> bool:
        return not self._unbuilt()

    def build(self) -> None:
        with self._cuda.thread():
            load_plugins(self.plugin_files())
            for dla in self._unbuilt():
                Build(self.store, self.spec, self._cache, self._cuda, dla).run()

    @contextlib.contextmanager
    def load(self) -> Iterator[Loaded]:
        with self._cuda.thread():
            load_plugins(self.plugin_files())
            units = [self._load_unit(dla) for dla in self.spec.execution.units()]
            runners = [runner for unit in units for runner in unit.runners]
            yield Loaded(_together(units), runners, functools.partial(self._time_layers, units[0]))

    def _unbuilt(self) -> List[Optional[int]]:
        return [dla for dla in self.spec.execution.units() if not self._cache.engine(dla).is_intact()]

    def _load_unit(self, dla: Optional[int]) -> _Unit:
        cached = self._cache.engine(dla)
        engine = self._deserialise(cached, dla)
        context = make_context(engine, self._shapes)
        layers = _inspect(engine, context)
        described = engine_layers.obtained(cached.describe(trt.__version__), cached.log, layers, self.spec, dla)
        runners: List[Runner] = []
        for stream in range(self.spec.execution.streams):
            if stream and RELEASE.before(10):  # there an optimisation profile serves one context
                engine = self._deserialise(cached, dla)
            if stream:
                context = make_context(engine, self._shapes)
            program = functools.partial(bind, engine, context, dla is not None)
            runners.append(GpuRunner(self._cuda, program, self.samples, self.spec.execution.cuda_graph))
        reason = runners[0].no_graph_reason
        return _Unit(described._replace(cuda_graph=reason is None, no_graph_reason=reason), runners, layers)

    def _deserialise(self, cached: CachedEngine, dla: Optional[int]) -> Any:
        runtime = trt.Runtime(LOGGER)
        if dla is not None and hasattr(runtime, "DLA_core"):
            runtime.DLA_core = dla
        elif dla:  # before 8, the default is 0
            raise Unsupported(f"TensorRT {RELEASE} cannot choose a DLA from Python; use --runtime trtexec")
        with transcript(self.store) as log:
            engine = runtime.deserialize_cuda_engine(cached.file.read_bytes())
        if engine is None:
            cached.failed_to_load(engine_layers.errors_in(log.text))
        cached.loaded()
        self._alive += [runtime, engine]
        return engine

    def _time_layers(self, unit: _Unit, batches: int, folder: Path) -> List[LayerTime]:
        runner = unit.runners[0]
        assert isinstance(runner, GpuRunner) and isinstance(runner.program, EngineProgram)
        runner.program.context.profiler = profiler = _Profiler()
        self._alive.append(profiler)
        runner.program.compute_and_wait()
        profiler.timed.clear()
        for _ in range(batches):
            runner.program.compute_and_wait()
        if not profiler.timed:
            raise NoProfile(f"TensorRT {RELEASE} reported no layer times")
        return engine_layers.described(per_batch(profiler.timed, batches), unit.layers)


def _inspect(engine: Any, context: Any) -> List[EngineLayer]:
    if RELEASE.before(8, 2):
        return []
    inspector = engine.create_engine_inspector()
    inspector.execution_context = context  # else an open dimension hides the type of every tensor
    return engine_layers.read_inspection(inspector.get_engine_information(trt.LayerInformationFormat.JSON))


class _Profiler(trt.IProfiler):  # type: ignore[misc,name-defined]
    def __init__(self) -> None:
        trt.IProfiler.__init__(self)
        self.timed: List[LayerTime] = []

    def report_layer_time(self, name: str, ms: float) -> None:
        self.timed.append(LayerTime(name, ms))


def _together(units: List[_Unit]) -> Engine:
    """The first unit's engine, with the shares of all that run at once."""

    def mean(shares: List[Optional[Dict[str, float]]]) -> Optional[Dict[str, float]]:
        known = [each for each in shares if each]
        if len(known) < len(shares):
            return None
        return {key: sum(other.get(key, 0) for other in known) / len(known) for each in known for key in each}

    engines = [unit.engine for unit in units]
    return engines[0]._replace(
        precisions=mean([engine.precisions for engine in engines]),
        placement=mean([engine.placement for engine in engines]),
        missing={figure: reason for engine in engines for figure, reason in engine.missing.items()},
    )
