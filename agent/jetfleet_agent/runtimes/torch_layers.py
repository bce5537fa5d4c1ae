"""Time for each of a module's operators, by torch.profiler."""

import contextlib
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List

import torch

from jetfleet_agent.records.execution import LayerTime
from jetfleet_agent.runtimes.runtime import NoProfile, per_batch
from jetfleet_agent.runtimes.torch_forward import Forward

TRACE = "pt.trace.json"  # the ending that TensorBoard looks for
_SCOPE = "module: "


def time_layers(forward: Forward, inputs: Dict[str, Any], device: str, batches: int, folder: Path) -> List[LayerTime]:
    arguments = [torch.from_numpy(array).to(device) for array in inputs.values()]
    with _named_scopes(forward.module):
        events = record(lambda: forward(arguments), batches, device, folder / TRACE)
    layers = per_batch(_operators(events, device), batches)
    if not any(layer.ms for layer in layers):
        raise NoProfile("torch.profiler saw no GPU work; on a Jetson, CUPTI needs root")
    return [layer for layer in layers if layer.ms]


def record(batch: Callable[[], Any], batches: int, device: str, trace: Path) -> Any:
    try:
        from torch.profiler import ProfilerActivity, profile
    except ImportError:
        raise NoProfile(f"torch {torch.__version__} has no torch.profiler; that came with 1.8.1") from None
    batch()
    activities = [ProfilerActivity.CPU] + [ProfilerActivity.CUDA] * (device == "cuda")
    try:
        with profile(activities=activities) as profiler:
            for _ in range(batches):
                batch()
            if device == "cuda":
                torch.cuda.synchronize()
        profiler.export_chrome_trace(str(trace))
    except (RuntimeError, AssertionError) as error:
        raise NoProfile(f"torch.profiler failed: {error}") from error
    return profiler.events()


def _operators(events: Any, device: str) -> Iterator[LayerTime]:
    """Those that a module calls itself, so that each moment counts once, functional calls included."""
    for event in events:
        parent = event.cpu_parent
        if parent is None or not parent.name.startswith(_SCOPE) or not event.name.startswith("aten::"):
            continue
        if device == "cpu":
            microseconds = event.cpu_time_total
        else:
            microseconds = event.device_time_total if hasattr(event, "device_time_total") else event.cuda_time_total
        operator = event.name[len("aten::") :]
        yield LayerTime(parent.name[len(_SCOPE) :] or operator, microseconds / 1000, operator)


@contextlib.contextmanager
def _named_scopes(module: Any) -> Iterator[None]:
    scopes: List[Any] = []

    def entering(name: str) -> Callable[..., None]:
        def enter(*_: Any) -> None:
            scopes.append(torch.autograd.profiler.record_function(_SCOPE + name))
            scopes[-1].__enter__()

        return enter

    def leave(*_: Any) -> None:
        scopes.pop().__exit__(None, None, None)

    with contextlib.ExitStack() as hooks:
        for name, each in module.named_modules():
            if not isinstance(each, torch.jit.ScriptModule):
                hooks.callback(each.register_forward_pre_hook(entering(name)).remove)
                hooks.callback(each.register_forward_hook(leave).remove)
        yield
