"""An engine's execution context, bound to buffers. Tensors go by number before 8.5 and by name from then on."""

from typing import Any, Dict, List, Optional, Sequence

from jetfleet_agent.errors import AgentError, Unsupported
from jetfleet_agent.runtimes.gpu import Program
from jetfleet_agent.runtimes.pycuda import Buffer
from jetfleet_agent.runtimes.tensorrt.library import RELEASE, trt

# trt.nptype fails before 8.6 on numpy 1.24 and later.
_DTYPES = {
    "FLOAT": "float32", "HALF": "float16", "BOOL": "bool",
    "INT8": "int8", "UINT8": "uint8", "INT32": "int32", "INT64": "int64",
}  # fmt: skip


def buffer_for(name: str, shape: Sequence[int], dtype: Any) -> Buffer:
    if dtype.name not in _DTYPES:
        raise Unsupported(f"'{name}' is {dtype.name}, which numpy cannot hold; export it as float32 or float16")
    return Buffer(tuple(shape), _DTYPES[dtype.name])


def make_context(engine: Any, shapes: Dict[str, List[int]]) -> Any:
    context = engine.create_execution_context()
    if context is None:
        raise AgentError("TensorRT found no memory to run the engine in. Try a smaller batch, or fewer streams.")
    if not RELEASE.before(8, 5):  # the detail that the inspector needs would slow every enqueue
        context.nvtx_verbosity = trt.ProfilingVerbosity.LAYER_NAMES_ONLY
    for name, shape in shapes.items():
        if RELEASE.before(8, 5):
            accepted = context.set_binding_shape(engine.get_binding_index(name), tuple(shape))
        else:
            accepted = context.set_input_shape(name, tuple(shape))
        _require(accepted, f"give '{name}' shape {shape}")
    return context


def bind(engine: Any, context: Any, on_dla: bool) -> "EngineProgram":
    program = (_ByNumber if RELEASE.before(8, 5) else _ByName)(engine, context)
    if on_dla:
        program.no_graph_reason = "a graph cannot hold the DLA's work"
    return program


class EngineProgram(Program):
    """Programs may share a context as long as they share the stream that computes."""

    def __init__(self, context: Any, inputs: Dict[str, Buffer], outputs: Dict[str, Buffer], order: List[str]) -> None:
        self.context = context
        self.inputs = {name: buffer.host for name, buffer in inputs.items()}
        self._inputs, self._outputs = inputs, outputs
        self._buffers = {name: {**inputs, **outputs}[name] for name in order}

    def upload(self, stream: Any) -> None:
        for buffer in self._inputs.values():
            buffer.upload(stream)

    def download(self, stream: Any) -> None:
        for buffer in self._outputs.values():
            buffer.download(stream)

    def outputs(self) -> Dict[str, Any]:
        return {name: buffer.host for name, buffer in self._outputs.items()}

    def addresses(self) -> List[int]:
        return [buffer.address for buffer in self._buffers.values()]

    def compute_and_wait(self) -> None:
        """The only call for which every release reports to a profiler."""
        _require(self.context.execute_v2(self.addresses()), "run the engine")


class _ByNumber(EngineProgram):
    def __init__(self, engine: Any, context: Any) -> None:
        names = [engine.get_binding_name(index) for index in range(engine.num_bindings)]
        inputs: Dict[str, Buffer] = {}
        outputs: Dict[str, Buffer] = {}
        for index, name in enumerate(names):
            buffer = buffer_for(name, context.get_binding_shape(index), engine.get_binding_dtype(index))
            (inputs if engine.binding_is_input(index) else outputs)[name] = buffer
        super().__init__(context, inputs, outputs, names)

    def compute(self, stream: Any) -> None:
        _require(self.context.execute_async_v2(self.addresses(), stream.handle), "run the engine")


class _ByName(EngineProgram):
    def __init__(self, engine: Any, context: Any) -> None:
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        inputs: Dict[str, Buffer] = {}
        outputs: Dict[str, Buffer] = {}
        self._allocators: Dict[str, Any] = {}
        for name in names:
            shape = tuple(context.get_tensor_shape(name))
            buffer = buffer_for(name, [max(size, 0) for size in shape], engine.get_tensor_dtype(name))
            (inputs if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT else outputs)[name] = buffer
            if -1 in shape:
                self._allocators[name] = _allocator(buffer)
                self.no_graph_reason = f"the size of '{name}' depends on the data"
        super().__init__(context, inputs, outputs, names)

    def compute(self, stream: Any) -> None:
        self._attach()
        self._check(self.context.execute_async_v3(stream.handle))

    def compute_and_wait(self) -> None:
        self._attach()
        super().compute_and_wait()

    def _attach(self) -> None:
        for name, buffer in self._buffers.items():
            self.context.set_tensor_address(name, buffer.address)
        for name, allocator in self._allocators.items():
            self.context.set_output_allocator(name, allocator)

    def _check(self, succeeded: bool) -> None:
        for allocator in self._allocators.values():
            if allocator.error:
                raise allocator.error
        _require(succeeded, "run the engine")


def _allocator(buffer: Buffer) -> Any:
    class Allocator(trt.IOutputAllocator):  # type: ignore[misc,name-defined]
        """Gives room to an output once TensorRT knows its size. TensorRT would swallow an exception."""

        error: Optional[Exception] = None

        def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
            try:
                buffer.reserve(size)
            except Exception as error:
                self.error = error
                return 0
            return buffer.address

        def notify_shape(self, name: str, shape: Any) -> None:
            try:
                buffer.reshape(tuple(shape))
            except Exception as error:
                self.error = error

    return Allocator()


def _require(succeeded: bool, action: str) -> None:
    if not succeeded:
        raise AgentError(f"TensorRT {RELEASE} could not {action}; ctl logs has its error")
