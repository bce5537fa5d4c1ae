"""Streams run nothing until someone waits for them, so a missing wait gives a wrong result every time."""

import collections
import ctypes
import threading
import time
import weakref

import numpy

from pycuda import VERSION_TEXT

contexts = weakref.WeakSet()  # pycuda detaches one that is let go
_current = threading.local()
_allocations = weakref.WeakValueDictionary()
_pinned = weakref.WeakValueDictionary()
_streams = weakref.WeakValueDictionary()
_graphs = {}


class Error(Exception):
    pass


class LogicError(Error):
    pass


class MemoryError(Error):
    pass


class event_flags:
    DEFAULT, BLOCKING_SYNC, DISABLE_TIMING = 0, 1, 2


def init():
    pass


def require_context():
    if not getattr(_current, "depth", 0):
        raise LogicError("invalid device context - no currently active context?")


class Context:
    def __init__(self):
        contexts.add(self)

    def push(self):
        _current.depth = getattr(_current, "depth", 0) + 1

    def pop(self):
        require_context()
        _current.depth -= 1


class Device:
    def __init__(self, number):
        assert number == 0

    @staticmethod
    def count():
        return 1

    def name(self):
        return "Double"

    def make_context(self):
        context = Context()
        context.push()
        return context

    if VERSION_TEXT >= "2020.1":

        def retain_primary_context(self):
            return Context()


class DeviceAllocation:
    def __init__(self, size):
        raw = numpy.full(size + 256, 0xFF, numpy.uint8)  # NaN, for whoever reads it unwritten
        self.memory = raw[-raw.ctypes.data % 256 :][:size]
        _allocations[int(self)] = self

    def __int__(self):
        return self.memory.ctypes.data


def mem_alloc(size):
    require_context()
    if size <= 0:
        raise LogicError("cuMemAlloc failed: invalid argument")
    return DeviceAllocation(size)


def device_array(address, shape, dtype):
    """The doubles' view of device memory."""
    size = int(numpy.prod(shape)) * numpy.dtype(dtype).itemsize
    allocation = _allocations.get(address)
    if allocation is None or allocation.memory.size < size:
        raise LogicError("an illegal memory access was encountered")
    return allocation.memory[:size].view(dtype).reshape(shape)


def pagelocked_empty(shape, dtype):
    require_context()
    array = numpy.empty(shape, dtype)
    _pinned[array.ctypes.data] = array
    return array


def _require_pinned(array):
    if array.ctypes.data not in _pinned:
        raise LogicError("an asynchronous copy needs page-locked memory")


def memcpy_htod_async(address, array, stream):
    _require_pinned(array)
    stream.enqueue(lambda: numpy.copyto(device_array(address, array.shape, array.dtype), array))


def memcpy_dtoh_async(array, address, stream):
    _require_pinned(array)
    stream.enqueue(lambda: numpy.copyto(array, device_array(address, array.shape, array.dtype)))


class Stream:
    def __init__(self, flags=0):
        require_context()
        self.handle = id(self)
        self.captured = None
        self._queue = collections.deque()
        self._done = 0
        _streams[self.handle] = self

    def enqueue(self, work):
        require_context()
        (self._queue if self.captured is None else self.captured).append(work)
        return self._done + len(self._queue)

    def run_to(self, position):
        while self._done < position:
            self._done += 1
            self._queue.popleft()()

    def synchronize(self):
        if self.captured is not None:
            raise LogicError("operation not permitted when stream is capturing")
        self.run_to(self._done + len(self._queue))

    def wait_for_event(self, event):
        self.enqueue(event.finish)


def stream_of(handle):
    return _streams[handle]


class Event:
    def __init__(self, flags=0):
        require_context()
        self._timed = not flags & event_flags.DISABLE_TIMING
        self._at = None
        self.finish = lambda: None

    def record(self, stream):
        self._at = None
        position = stream.enqueue(lambda: setattr(self, "_at", time.monotonic()))
        self.finish = lambda: stream.run_to(position)

    def synchronize(self):
        self.finish()

    def time_till(self, end):
        if not (self._timed and end._timed and self._at and end._at):
            raise LogicError("cuEventElapsedTime failed: device not ready, or timing disabled")
        return (end._at - self._at) * 1000


def _begin_capture(stream, mode):
    _streams[stream].captured = []
    return 0


def _end_capture(stream, graph):
    graph.contents.value = len(_graphs) + 1
    _graphs[graph.contents.value], _streams[stream].captured = _streams[stream].captured, None
    return 0


def _instantiate(executable, graph, *_):
    executable.contents.value = graph.value
    return 0


def _launch(executable, stream):
    for work in _graphs[executable.value]:
        _streams[stream].enqueue(work)
    return 0


class _LibCuda:
    cuStreamBeginCapture_v2 = staticmethod(_begin_capture)
    cuStreamEndCapture = staticmethod(_end_capture)
    cuGraphInstantiate = staticmethod(_instantiate)
    cuGraphLaunch = staticmethod(_launch)
    cuGraphDestroy = cuProfilerStart = cuProfilerStop = staticmethod(lambda *_: 0)
    cuMemcpyHtoDAsync_v2 = cuMemcpyDtoHAsync_v2 = cuStreamWaitEvent = staticmethod(lambda *_: 801)  # not supported
    cuEventCreate = cuEventRecord = cuEventSynchronize = cuEventElapsedTime = staticmethod(lambda *_: 801)


class _LibCudaFrom11(_LibCuda):
    cuGraphInstantiate_v2 = staticmethod(_instantiate)

    @staticmethod
    def cuGraphInstantiate(*_):
        raise AssertionError("CUDA 10's form makes slower graphs")


def _load_with_libcuda(name, *rest, load=ctypes.CDLL, **options):
    if name != "libcuda.so.1":
        return load(name, *rest, **options)
    from tensorrt.common import since

    return _LibCudaFrom11 if since(8, 4) else _LibCuda  # JetPack 4 ends with TensorRT 8.2 on CUDA 10.2


ctypes.CDLL = _load_with_libcuda  # where the real pycuda imports, the driver's library loads too
