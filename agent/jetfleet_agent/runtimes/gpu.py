"""Driving a GPU with streams, events and graphs, the same way through pycuda and through torch."""

import abc
import functools
import time
from typing import Any, Callable, ContextManager, Dict, List, Optional, Tuple

import numpy

from jetfleet_agent.records.data import PackedData
from jetfleet_agent.runtimes.lane import Lane
from jetfleet_agent.runtimes.runtime import Runner
from jetfleet_agent.samples import Samples, batch_size

Work = Callable[[], None]

# Behind a batch this long, one more in flight covers the host's work, and the host can afford to sleep.
# A spinning core would add its watts to the model's.
LONG_S = 0.004
GRAPH_TOLERANCE = 1e-3  # of an output's largest value; kernels that use atomics do not repeat bit for bit


class Cuda(abc.ABC):
    """A library's CUDA objects, named as in pycuda.

    Streams have `handle` and `synchronize()`. Events have `record(stream)`, `synchronize()` and `time_till(end)`.
    """

    @abc.abstractmethod
    def stream(self) -> Any: ...

    @abc.abstractmethod
    def event(self, timed: bool = False, sleeps: bool = False) -> Any:
        """With `sleeps`, a thread that waits for it gives up its core."""

    @abc.abstractmethod
    def wait(self, stream: Any, event: Any) -> None:
        """Hold back the stream's later work, not the host."""

    @abc.abstractmethod
    def capture(self, stream: Any, work: Work) -> Optional[Work]:
        """What replays `work` as a CUDA graph, or None if it cannot be captured."""

    @abc.abstractmethod
    def thread(self) -> ContextManager[Any]:
        """Makes the GPU usable from the calling thread."""


class Program(abc.ABC):
    """A model bound to one set of pinned host buffers and their twins on the GPU. Its steps only enqueue."""

    inputs: Dict[str, Any]
    no_graph_reason: Optional[str] = None

    @abc.abstractmethod
    def upload(self, stream: Any) -> None: ...

    @abc.abstractmethod
    def compute(self, stream: Any) -> None: ...

    @abc.abstractmethod
    def download(self, stream: Any) -> None: ...

    @abc.abstractmethod
    def outputs(self) -> Dict[str, Any]: ...


class GpuLane(Lane):
    def __init__(self, program: Program, work: Work) -> None:
        self.program = program
        self.inputs = program.inputs
        self.work = work  # the part that a graph may replace
        self._loaded: Optional[Tuple[PackedData, int]] = None

    def load(self, samples: Samples, start: int) -> None:
        """The model sees only the GPU's copy, so a batch stays. Scoring thus starts at once, on those just timed."""
        if self._loaded != (samples.packed, start):
            super().load(samples, start)
            self._loaded = samples.packed, start

    def outputs(self) -> Dict[str, Any]:
        return self.program.outputs()

    def results(self, samples: Samples, start: int) -> Dict[str, Any]:
        self.load(samples, start)
        self.submit()
        return self.collect()


class DirectLane(GpuLane):
    """Both copies and the computation on one stream, so that one graph can hold them all."""

    def __init__(self, program: Program, stream: Any) -> None:
        def round_trip() -> None:
            program.upload(stream)
            program.compute(stream)
            program.download(stream)

        super().__init__(program, round_trip)
        self._stream = stream

    def submit(self) -> None:
        self.work()

    def wait(self) -> None:
        self._stream.synchronize()


class PipelinedLane(GpuLane):
    """Copies have streams of their own, and overlap another lane's computation."""

    def __init__(self, cuda: Cuda, program: Program, streams: List[Any], sleeps: bool) -> None:
        self._cuda = cuda
        self._uploads, self._computes, self._downloads = streams
        self._uploaded, self._computed, self._downloaded = cuda.event(), cuda.event(), cuda.event(sleeps=sleeps)
        super().__init__(program, functools.partial(program.compute, self._computes))

    def submit(self) -> None:
        self.program.upload(self._uploads)
        self._uploaded.record(self._uploads)
        self._cuda.wait(self._computes, self._uploaded)
        self.work()
        self._computed.record(self._computes)
        self._cuda.wait(self._downloads, self._computed)
        self.program.download(self._downloads)
        self._downloaded.record(self._downloads)

    def wait(self) -> None:
        self._downloaded.synchronize()


class GpuRunner(Runner):
    times_gpu = True

    def __init__(self, cuda: Cuda, bind: Callable[[], Program], samples: Samples, graphs: bool) -> None:
        self._cuda = cuda
        self._marks: List[Any] = []
        streams = [cuda.stream() for _ in range(3)]
        self.stream = streams[1]  # the one that computes
        self._with_copies = direct = DirectLane(bind(), self.stream)
        self.program = direct.program
        direct.results(samples, 0)
        is_long = min(gpu_s for gpu_s, _ in self.time_gpu(2, copies=True)) > LONG_S
        pipelined = [PipelinedLane(cuda, bind(), streams, sleeps=is_long) for _ in range(2 if is_long else 4)]
        super().__init__(pipelined, direct)
        self._without_copies = pipelined[0]
        self.no_graph_reason = self._prepare([*pipelined, direct], samples, graphs)
        for turn, lane in enumerate(pipelined):
            lane.load(samples, turn * batch_size(lane.inputs))

    def time_gpu(self, spans: int, together: int = 1, copies: bool = False) -> List[Tuple[float, float]]:
        work = (self._with_copies if copies else self._without_copies).work
        self._marks.extend(self._cuda.event(timed=True) for _ in range(len(self._marks), spans + 1))
        marks = self._marks[: spans + 1]
        enqueue_s = []
        marks[0].record(self.stream)
        for mark in marks[1:]:
            start = time.monotonic()
            for _ in range(together):
                work()
            enqueue_s.append((time.monotonic() - start) / together)
            mark.record(self.stream)
        marks[-1].synchronize()
        gpu_s = [start.time_till(end) / 1000 / together for start, end in zip(marks, marks[1:])]
        return list(zip(gpu_s, enqueue_s))

    def thread(self) -> ContextManager[Any]:
        return self._cuda.thread()

    def _prepare(self, lanes: List[GpuLane], samples: Samples, graphs: bool) -> Optional[str]:
        """Run every lane, as a graph if all of them can. Returns why they cannot."""
        expected = [lane.results(samples, 0) for lane in lanes]
        if not graphs:
            return "they were turned off"
        if lanes[0].program.no_graph_reason:
            return lanes[0].program.no_graph_reason
        plain = [lane.work for lane in lanes]
        reason = self._capture(lanes, samples, expected)
        if reason:
            for lane, work in zip(lanes, plain):
                lane.work = work
                lane.results(samples, 0)
        return reason

    def _capture(self, lanes: List[GpuLane], samples: Samples, expected: List[Dict[str, Any]]) -> Optional[str]:
        for lane in lanes:
            # Other samples are left in the buffers, so that a graph that misses any of the work gives other outputs.
            lane.results(samples, 1)
            graph = self._cuda.capture(self.stream, lane.work)
            if graph is None:
                return "capture failed"
            lane.work = graph
        if not all(_agree(lane.results(samples, 0), outputs) for lane, outputs in zip(lanes, expected)):
            return "the captured graph gave other outputs"
        return None


def _agree(outputs: Dict[str, Any], expected: Dict[str, Any]) -> bool:
    def close(found: Any, wanted: Any) -> bool:
        if found.shape != wanted.shape or wanted.dtype.kind != "f":
            return bool(numpy.array_equal(found, wanted))
        largest = float(numpy.abs(wanted[numpy.isfinite(wanted)]).max(initial=0))
        return bool(numpy.allclose(found, wanted, rtol=0, atol=GRAPH_TOLERANCE * largest, equal_nan=True))

    return all(close(outputs[name], wanted) for name, wanted in expected.items())
