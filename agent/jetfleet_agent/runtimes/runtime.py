"""What the worker needs from a runtime."""

import abc
import collections
import contextlib
import os
from pathlib import Path
from typing import Any, Callable, ContextManager, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from jetfleet_agent.errors import AgentError
from jetfleet_agent.records.execution import Engine, LayerTime
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.records.model import Graph
from jetfleet_agent.runtimes.lane import Lane
from jetfleet_agent.samples import Samples
from jetfleet_agent.store import Store


class StaleBuild(Exception):
    """What the cache held no longer loads. It has been dropped, and deserves one more build."""


class NoProfile(Exception):
    """A part of a profile cannot be had, for the reason given. The case goes on without it."""


class Runner:
    """One stream of batches, which compute one after another."""

    times_gpu = False
    no_graph_reason: Optional[str] = "it ran on the CPU"

    def __init__(self, lanes: Sequence[Lane], direct: Lane) -> None:
        self.lanes = lanes  # used in turn, for throughput
        self.direct = direct  # the shortest way there and back for one batch, for latency

    def time_gpu(self, spans: int, together: int = 1, copies: bool = False) -> List[Tuple[float, float]]:
        """Run spans of `together` batches back to back. For each, a batch's (GPU seconds, seconds to enqueue)."""
        raise NotImplementedError

    def thread(self) -> ContextManager[Any]:
        """Entered by any thread but the main one before it uses this runner."""
        return contextlib.ExitStack()


class Loaded(NamedTuple):
    engine: Engine
    runners: List[Runner]  # one for each stream or unit, its lanes holding the data's first batches
    # Times the layers over so many batches. A trace that this yields is written to the folder.
    time_layers: Callable[[int, Path], List[LayerTime]]


class Runtime:
    def __init__(self, store: Store, spec: CaseSpec) -> None:
        self.store = store
        self.spec = spec
        self.samples = Samples(store, spec.data)  # real values, since zeros run faster and draw less power

    def is_built(self) -> bool:
        return True

    def build(self) -> None:
        """Called when `is_built` is false, in a process that does nothing else."""
        raise NotImplementedError

    def plugin_files(self) -> List[Path]:
        on_board = [Path(path).expanduser() for path in self.spec.execution.plugins]
        for path in on_board:
            if not path.is_file():
                raise AgentError(f"the board has no plugin {path}; give its full path there, or send it with --plugins")
        return [*map(self.store.path, self.spec.graph.plugins), *(path.resolve() for path in on_board)]


class LibraryRuntime(Runtime, abc.ABC):
    """One that runs inside the worker, which times it."""

    @abc.abstractmethod
    def load(self) -> ContextManager[Loaded]:
        """Memory on the GPU lives as long as the block."""


@contextlib.contextmanager
def graph_file(store: Store, graph: Graph) -> Iterator[Path]:
    """The model as parsers expect it: an .onnx file with its weight files beside it."""
    with store.scratch() as folder:
        for name, blob in graph.external.items():
            if Path(name).name != name:
                raise AgentError(f"a weight file needs a plain name, not {name!r}")
            os.link(str(store.path(blob)), str(folder / name))
        model = folder / f"{graph.onnx.sha256}.onnx"
        os.link(str(store.path(graph.onnx)), str(model))
        yield model


def shares(kinds: Iterable[str]) -> Dict[str, float]:
    counts = collections.Counter(kinds)
    return {kind: count / sum(counts.values()) for kind, count in counts.most_common()}


def per_batch(timed: Iterable[LayerTime], batches: int) -> List[LayerTime]:
    """Each layer once, in the order of its first run, with its mean time in a batch."""
    totals: Dict[LayerTime, float] = collections.defaultdict(float)
    for layer in timed:
        totals[layer._replace(ms=0.0)] += layer.ms
    return [layer._replace(ms=total / batches) for layer, total in totals.items()]
