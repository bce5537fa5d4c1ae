"""Calls into NVIDIA's driver that pycuda lacks or that are slow through torch."""

import contextlib
import ctypes
import functools
from typing import Any, Callable, Iterator, Optional

from jetfleet_agent.errors import AgentError

_THREAD_LOCAL_CAPTURE = 1
_BLOCKING_SYNC, _DISABLE_TIMING = 1, 2
_HANDLE = ctypes.c_void_p
_RESULT = ctypes.POINTER(ctypes.c_void_p)
_SIGNATURES = {
    "cuMemcpyHtoDAsync_v2": [_HANDLE, _HANDLE, ctypes.c_size_t, _HANDLE],
    "cuMemcpyDtoHAsync_v2": [_HANDLE, _HANDLE, ctypes.c_size_t, _HANDLE],
    "cuEventCreate": [_RESULT, ctypes.c_uint],
    "cuEventRecord": [_HANDLE, _HANDLE],
    "cuEventSynchronize": [_HANDLE],
    "cuEventElapsedTime": [ctypes.POINTER(ctypes.c_float), _HANDLE, _HANDLE],
    "cuStreamWaitEvent": [_HANDLE, _HANDLE, ctypes.c_uint],
    "cuStreamBeginCapture_v2": [_HANDLE, ctypes.c_int],
    "cuStreamEndCapture": [_HANDLE, _RESULT],
    "cuGraphDestroy": [_HANDLE],
    "cuGraphLaunch": [_HANDLE, _HANDLE],
    "cuProfilerStart": [],
    "cuProfilerStop": [],
}


@functools.lru_cache(maxsize=None)
def _driver() -> Any:
    driver = ctypes.CDLL("libcuda.so.1")
    for name, arguments in _SIGNATURES.items():
        getattr(driver, name).argtypes = arguments
    return driver


def _instantiate(graph: Any, executable: Any) -> int:
    # CUDA 10 has only the first form. Later drivers keep it, but its graphs take 3 µs longer at every launch.
    driver = _driver()
    instantiate = getattr(driver, "cuGraphInstantiate_v2", driver.cuGraphInstantiate)
    return int(instantiate(ctypes.pointer(executable), graph, None, None, ctypes.c_size_t(0)))


def _check(status: int) -> None:
    if status:
        raise AgentError(f"the CUDA driver failed with error {status}; see ctl logs")


def upload(device: int, host: int, size: int, stream: int) -> None:
    _check(_driver().cuMemcpyHtoDAsync_v2(device, host, size, stream))


def download(host: int, device: int, size: int, stream: int) -> None:
    _check(_driver().cuMemcpyDtoHAsync_v2(host, device, size, stream))


def event_flags(timed: bool, sleeps: bool) -> int:
    return (0 if timed else _DISABLE_TIMING) | (_BLOCKING_SYNC if sleeps else 0)


class Event:
    """It lives as long as the process."""

    def __init__(self, flags: int) -> None:
        self._driver, self._handle = _driver(), _HANDLE()
        _check(self._driver.cuEventCreate(ctypes.pointer(self._handle), flags))

    def record(self, stream: Any) -> None:
        _check(self._driver.cuEventRecord(self._handle, stream.handle))

    def hold_back(self, stream: Any) -> None:
        _check(self._driver.cuStreamWaitEvent(stream.handle, self._handle, 0))

    def synchronize(self) -> None:
        _check(self._driver.cuEventSynchronize(self._handle))

    def time_till(self, end: "Event") -> float:
        milliseconds = ctypes.c_float()
        _check(self._driver.cuEventElapsedTime(ctypes.pointer(milliseconds), self._handle, end._handle))
        return milliseconds.value


@contextlib.contextmanager
def profiled() -> Iterator[None]:
    """The span that Nsight Systems records."""
    _check(_driver().cuProfilerStart())
    yield
    _check(_driver().cuProfilerStop())


def capture(stream: int, work: Callable[[], None]) -> Optional[Callable[[], None]]:
    """What replays `work` on the stream with one call; None if it does something that a graph cannot hold."""
    driver = _driver()
    graph, executable = _HANDLE(), _HANDLE()
    if driver.cuStreamBeginCapture_v2(stream, _THREAD_LOCAL_CAPTURE):
        return None
    try:
        work()
    except AgentError:
        return None
    finally:
        failed = driver.cuStreamEndCapture(stream, ctypes.pointer(graph))
    if not failed:
        failed = _instantiate(graph, executable)
        driver.cuGraphDestroy(graph)
    if failed:
        return None
    launch = driver.cuGraphLaunch
    return lambda: _check(launch(executable, stream))
