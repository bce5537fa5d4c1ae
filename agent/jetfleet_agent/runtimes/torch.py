"""Plain PyTorch in eager mode: the baseline that a user starts from."""

import contextlib
import functools
from typing import Any, Dict, Iterator

import numpy
import torch

from jetfleet_agent.errors import AgentError, Unsupported
from jetfleet_agent.files import key_of
from jetfleet_agent.records.execution import Engine
from jetfleet_agent.records.model import TorchModel
from jetfleet_agent.runtimes.gpu import GpuRunner
from jetfleet_agent.runtimes.lane import CallLane
from jetfleet_agent.runtimes.runtime import LibraryRuntime, Loaded, Runner
from jetfleet_agent.runtimes.torch_cuda import TorchCuda, TorchProgram
from jetfleet_agent.runtimes.torch_forward import Forward
from jetfleet_agent.runtimes.torch_layers import time_layers
from jetfleet_agent.torch_source import build_module


class Torch(LibraryRuntime):
    @contextlib.contextmanager
    def load(self) -> Iterator[Loaded]:
        spec = self.spec
        on_gpu = not spec.execution.cpu and torch.cuda.is_available()
        if spec.torch is None:
            raise Unsupported("the torch runtime needs the model's source; pass --arch FILE.py:Class")
        if spec.precision not in (("fp32", "fp16") if on_gpu else ("fp32",)):
            raise Unsupported(f"torch has no fast {spec.precision} on the {'GPU' if on_gpu else 'CPU'}")
        with _explained(), torch.no_grad():
            device = "cuda" if on_gpu else "cpu"
            floats = torch.float16 if spec.precision == "fp16" else torch.float32
            module = self._module(spec.torch, device)
            forward = Forward(module, floats, spec.graph.outputs)
            make_runner = self._gpu_runner if on_gpu else self._cpu_runner
            runners = [make_runner(forward) for _ in range(spec.execution.streams)]
            no_graph_reason = runners[0].no_graph_reason
            engine = Engine(
                version=str(torch.__version__),
                processor=device,
                sha256=key_of(spec.torch),
                size_bytes=sum(each.numel() * each.element_size() for each in module.state_dict().values()),
                build_s=None,
                cuda_graph=no_graph_reason is None,
                notices=[],
                precisions={spec.precision: 1.0},
                placement={"gpu" if on_gpu else "cpu": 1.0},
                missing={} if on_gpu else {"gpu_ms": "it ran on the CPU"},
                no_graph_reason=no_graph_reason if on_gpu else None,
            )
            yield Loaded(engine, runners, functools.partial(time_layers, forward, runners[0].direct.inputs, device))

    def _module(self, model: TorchModel, device: str) -> Any:
        _forbid_tf32()
        module = build_module(self.store.path(model.source), model.class_name)
        with numpy.load(str(self.store.path(model.weights))) as arrays:
            module.load_state_dict(_weights_for(module, arrays))
        module = module.half() if self.spec.precision == "fp16" else module.float()
        return module.eval().requires_grad_(False).to(device)

    def _empty_inputs(self) -> Dict[str, Any]:
        return {
            tensor.name: numpy.empty(tensor.shape, "float32" if tensor.dtype.startswith("float") else tensor.dtype)
            for tensor in self.spec.inputs
        }

    def _cpu_runner(self, forward: Forward) -> Runner:
        inputs = self._empty_inputs()
        self.samples.fill(0, inputs)
        tensors = [torch.from_numpy(array) for array in inputs.values()]
        lane = CallLane(inputs, lambda: {name: each.detach().numpy() for name, each in forward(tensors).items()})
        return Runner([lane], lane)

    def _gpu_runner(self, forward: Forward) -> Runner:
        def bind() -> TorchProgram:
            return TorchProgram(forward, self._empty_inputs())

        torch.cuda.synchronize()  # the weights went up on another stream
        return GpuRunner(TorchCuda(), bind, self.samples, self.spec.execution.cuda_graph)


def _weights_for(module: Any, arrays: Any) -> Dict[str, Any]:
    wanted = module.state_dict()
    # ONNX export drops this counter, which inference never reads.
    lacking = [name for name in wanted if name not in arrays.files and not name.endswith("num_batches_tracked")]
    if lacking:
        raise AgentError(f"the weights have no '{lacking[0]}'; check that source and weights belong together")
    return {name: torch.from_numpy(arrays[name]) if name in arrays.files else kept for name, kept in wanted.items()}


def _forbid_tf32() -> None:
    if hasattr(torch.backends, "fp32_precision"):
        torch.backends.cuda.matmul.fp32_precision = "ieee"
        torch.backends.cudnn.conv.fp32_precision = torch.backends.cudnn.rnn.fp32_precision = "ieee"
    elif hasattr(torch.backends.cudnn, "allow_tf32"):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        advice = " Try a smaller batch." if "out of memory" in str(error) else ""
        raise AgentError(f"torch {torch.__version__} failed: {str(error).strip()[:600]}{advice}") from error
