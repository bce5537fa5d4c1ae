"""Packed data, streamed from disk into a model's input buffers. Scoring and calibration both read it through here."""

import functools
import math
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

import numpy as np

from jetfleet_agent.records.data import Normalisation, PackedData
from jetfleet_agent.store import Store

# Enough values to be worth waking a thread for, and few enough that each step finds them in the CPU's cache.
LEAST_VALUES, MOST_VALUES = 1 << 17, 1 << 19
MAX_THREADS = 4


def batch_size(buffers: Dict[str, Any]) -> int:
    """How many samples a model's input buffers take."""
    return max(len(np.atleast_1d(buffer)) for buffer in buffers.values())


class Samples:
    def __init__(self, store: Store, packed: PackedData) -> None:
        self.packed, self.count = packed, packed.samples
        self._store = store
        self._opened: Dict[str, _Rows] = {}

    def fill(self, start: int, buffers: Dict[str, Any]) -> int:
        """Write samples from `start` on into the buffers, and return how many are real.

        Past the last sample the batch is padded with the first ones, since a model may not accept zeros.
        """
        for name, buffer in buffers.items():
            if name not in self._opened:
                stored = self.packed.inputs[name]
                self._opened[name] = _Rows(self._store.path(stored.array), stored.normalisation)
            self._opened[name].fill(start, np.atleast_1d(buffer))
        return max(0, min(batch_size(buffers), self.count - start))


class PackedFile:
    """One input's .npy file. It is read and not mapped, so that the process's memory stays flat."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        np.lib.format.read_magic(self._file)
        shape, _, self.dtype = np.lib.format.read_array_header_1_0(self._file)
        self.count, self.shape = shape[0], shape[1:]
        self.row_bytes = int(np.prod(self.shape)) * self.dtype.itemsize
        self._offset = self._file.tell()

    def read(self, first: int, rows: int = 1) -> bytes:
        return self.peek(first, 0, rows * self.row_bytes)

    def peek(self, row: int, start: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, self._offset + row * self.row_bytes + start)


class _Rows(PackedFile):
    def __init__(self, path: Path, normalisation: Optional[Normalisation]) -> None:
        super().__init__(path)
        self._steps = _arithmetic(normalisation, self.shape) if normalisation else []

    def fill(self, start: int, batch: Any) -> None:
        pieces = self._pieces(start, batch)
        threads = min(_thread_count(), len(pieces))
        helping = [_helpers().submit(self._convert, pieces[index::threads]) for index in range(1, threads)]
        self._convert(pieces[::threads])
        for helper in helping:
            helper.result()

    def _pieces(self, start: int, batch: Any) -> List[Tuple[int, Any]]:
        """Runs of consecutive samples: the first one's number, and where the run goes."""
        share = min(MOST_VALUES, max(LEAST_VALUES, batch.size // _thread_count()))
        most = math.ceil(share / batch[:1].size)
        pieces = []
        filled = 0
        while filled < len(batch):
            first = (start + filled) % self.count
            rows = min(most, len(batch) - filled, self.count - first)
            pieces.append((first, batch[filled : filled + rows]))
            filled += rows
        return pieces

    def _convert(self, pieces: List[Tuple[int, Any]]) -> None:
        for first, target in pieces:
            stored = np.frombuffer(self.read(first, len(target)), self.dtype).reshape(len(target), *self.shape)
            if not self._steps:
                np.copyto(target, stored, casting="unsafe")
                continue
            # Only the last step touches the target: a Nano's CPU reads pinned memory ten times slower than any other.
            *steps, (last, operand) = self._steps
            values = np.broadcast_to(stored, target.shape)  # grey may feed colour
            if steps:
                values = values.astype(np.float32, order="C")
            for operation, each in steps:
                operation(values, each, out=values)
            last(values, operand, out=target, dtype=np.float32, casting="unsafe")


def _arithmetic(normalisation: Normalisation, shape: Tuple[int, ...]) -> List[Tuple[Any, Any]]:
    """torchvision's three steps in its order, since one multiply-add would round differently."""
    steps = [
        (np.divide, [normalisation.divisor], 1),
        (np.subtract, normalisation.mean, 0),
        (np.divide, normalisation.std, 1),
    ]
    return [
        (operation, _by_channel(np.array(operands, np.float32), normalisation.channel_axis, shape))
        for operation, operands, neutral in steps
        if any(operand != neutral for operand in operands)
    ]


def _by_channel(values: Any, channel_axis: int, shape: Tuple[int, ...]) -> Any:
    """What broadcasts over a batch of samples of that shape."""
    if len(values) == 1:
        return values.reshape(())
    if channel_axis == len(shape) > 1:  # a whole row of pixels, since numpy is slow over runs of three
        return np.tile(values, (shape[-2], 1))
    return values.reshape(-1, *[1] * (len(shape) - channel_axis))


@functools.lru_cache(maxsize=None)
def _thread_count() -> int:
    return min(MAX_THREADS, os.cpu_count() or 1)


@functools.lru_cache(maxsize=None)
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS - 1)
