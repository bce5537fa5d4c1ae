"""Writing one input's samples as an .npy file, in the model's layout and in the smallest type that is exact."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jetfleet.data.arrays import Array, ArrayFile
from jetfleet.data.decoder import fit
from jetfleet.data.geometry import Geometry
from jetfleet.data.preprocessing import PIXELS, Stored, is_float, shape_text
from jetfleet.errors import InputError
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.samples import PackedFile

_PEEK_BYTES = 64
_WHOLE_TYPES = ("uint8", "int8", "uint16", "int16", "int32", "int64", "uint64")


def start_npy(path: Path, dtype: Any, shape: Sequence[int]) -> int:
    """Write the header, and return the offset at which the samples go."""
    with path.open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": tuple(shape)}
        np.lib.format.write_array_header_1_0(file, header)
        return file.tell()


def copy_rows(packed: Path, rows: Sequence[int], path: Path) -> None:
    """Some samples of a packed file, in a new order."""
    source = PackedFile(packed)
    start_npy(path, source.dtype, (len(rows), *source.shape))
    with path.open("ab") as target:
        target.writelines(map(source.read, rows))


def count_shared(few: Path, many: Path) -> int:
    """How many samples of one packed file are also in another. Most of `many` is told apart by its middle alone."""
    wanted, other = PackedFile(few), PackedFile(many)
    middle = max(0, wanted.row_bytes // 2 - _PEEK_BYTES), min(2 * _PEEK_BYTES, wanted.row_bytes)
    middles = {wanted.peek(row, *middle) for row in range(wanted.count)}
    present = {hash(other.read(row)) for row in range(other.count) if other.peek(row, *middle) in middles}
    return sum(hash(wanted.read(row)) in present for row in range(wanted.count))


def pack_array(
    source: ArrayFile, chosen: Sequence[int], tensor: Tensor, geometry: Geometry | None, resizing: bool, path: Path
) -> Stored:
    """`chosen` gives the samples to keep, in their new order."""
    if source.dtype.kind == "U":
        raise InputError(f"{source.title} holds text. Save the numbers that input '{tensor.name}' takes.")
    arrange = _arrangement(source, tensor, geometry, resizing)
    dtype, stored = _smallest_form(source, tensor)
    offset = 0
    with path.open("wb") as file:
        for places, rows in _chosen_rows(source, chosen):
            if stored.divisor != 1:
                rows = np.rint(rows.astype(np.float32) * stored.divisor)
            # Resizing may make each sample a hundred times larger.
            for block_places, block in (
                zip(places[:, None], rows[:, None], strict=True) if resizing else [(places, rows)]
            ):
                block = np.ascontiguousarray(arrange(block), dtype)
                offset = offset or start_npy(path, dtype, (len(chosen), *block.shape[1:]))
                for first, run in _runs(block_places, block):
                    file.seek(offset + first * block[:1].nbytes)
                    file.write(run.data)
    return stored


def _chosen_rows(source: ArrayFile, chosen: Sequence[int]) -> Iterator[tuple[Array, Array]]:
    """For each chunk, its chosen samples' new places, in order, and their values."""
    new_places = np.full(len(source), -1)
    new_places[np.asarray(chosen)] = np.arange(len(chosen))
    start = 0
    for chunk in source.chunks():
        places = new_places[start : start + len(chunk)]
        start += len(chunk)
        kept = np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :]
        if len(kept):
            yield places[kept], chunk[kept]


def _runs(places: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """Rows that stay neighbours, and the first one's new place."""
    for start, end in itertools.pairwise([0, *(np.flatnonzero(np.diff(places) != 1) + 1).tolist(), len(rows)]):
        yield int(places[start]), rows[start:end]


def _arrangement(
    source: ArrayFile, tensor: Tensor, geometry: Geometry | None, resizing: bool
) -> Callable[[Array], Array]:
    """How to turn the source's samples into the input's. Only changes that can mean one thing are made."""
    have, want = source.shape[1:], tuple(tensor.shape[1:])
    bgr = bool(geometry and geometry.bgr and geometry.channels == 3)
    flip = (1 if geometry and geometry.channels_first else 3) if bgr else ()
    if geometry and resizing and source.dtype == np.uint8 and _image_axes(have):
        return lambda rows: _fitted(_channels_last(rows), geometry, len(want))
    if _sides(have) == _sides(want) or (math.prod(have) == math.prod(want) and _is_flat_plane(have, want)):
        return lambda rows: np.flip(rows.reshape(len(rows), *want), flip)
    if geometry and len(want) == 3 and _fits(have, geometry):
        if len(_sides(have)) == 2:
            return lambda rows: rows.reshape(len(rows), *geometry.sample_shape(1))
        if geometry.channels == 3:
            return lambda rows: np.flip(np.moveaxis(rows, *((3, 1) if geometry.channels_first else (1, 3))), flip)
    can_resize = geometry and source.dtype == np.uint8 and _image_axes(have)
    raise InputError(
        f"{source.title} has shape {shape_text(source.shape)}, but input '{tensor.name}' needs "
        f"{'x'.join(['N', *map(str, want)])}, with N samples first. "
        + ("Add --resize to scale these images" if can_resize else "Save the data in that shape")
        + ", or give another size with --shape if the model leaves it open."
    )


def _sides(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def _is_flat_plane(have: tuple[int, ...], want: tuple[int, ...]) -> bool:
    """Unlike a colour image, a grey one has only one way to be laid out in a row."""
    return sorted((len(_sides(have)), len(_sides(want)))) == [1, 2]


def _image_axes(shape: tuple[int, ...]) -> tuple[int, int] | None:
    """Height and width, if samples of this shape can be images."""
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3)):
        return shape[0], shape[1]
    return (shape[1], shape[2]) if len(shape) == 3 and shape[0] in (1, 3) else None


def _fits(shape: tuple[int, ...], geometry: Geometry) -> bool:
    """Whether samples of this shape are images of the right size."""
    size = (geometry.height, geometry.width)
    return _image_axes(shape) == size and math.prod(shape) <= math.prod(size) * geometry.channels


def _fitted(images: Array, geometry: Geometry, rank: int) -> Array:
    channels = min(images.shape[3], geometry.channels)
    pictures = (Image.fromarray(image[..., 0] if image.shape[2] == 1 else image) for image in images)
    pixels = b"".join(fit(picture, geometry, channels) for picture in pictures)
    return np.frombuffer(pixels, np.uint8).reshape(len(images), *geometry.sample_shape(channels, rank))


def _channels_last(rows: Array) -> Array:
    if rows.ndim == 3:
        return rows[..., None]
    return rows if rows.shape[3] in (1, 3) else np.moveaxis(rows, 1, 3)


def _smallest_form(source: ArrayFile, tensor: Tensor) -> tuple[str, Stored]:
    # Zeros and ones are flags, such as one-hot features, and would vanish if they were divided by 255.
    is_8_bit = source.dtype == np.uint8 and any(chunk.max() > 1 for chunk in source.chunks())
    if is_8_bit and tensor.dtype not in ("int8", "bool"):
        return "uint8", PIXELS
    widest = "float64" if tensor.dtype == "float64" else "float32"
    lowest, highest = math.inf, -math.inf
    whole = in_255ths = half = True
    for chunk in source.chunks():
        with np.errstate(all="ignore"):
            values = chunk.astype(widest) if is_float(tensor) else chunk
            if not np.isfinite(values).all():
                raise InputError(f"{source.title} holds NaN or infinity. Remove those samples.")
            lowest, highest = min(lowest, values.min().item()), max(highest, values.max().item())
            if values.dtype.kind == "f":
                whole = whole and np.array_equal(values, np.rint(values))
                in_255ths = in_255ths and np.array_equal(values, np.rint(values * 255).astype("float32") / 255)
                half = half and np.array_equal(values, values.astype("float16"))
    as_is = Stored(pixels=False, divisor=1.0, lowest=float(lowest), highest=float(highest))
    fitting = [name for name in _WHOLE_TYPES if whole and _holds(name, lowest, highest)]
    if not is_float(tensor):
        if not whole or not _holds(tensor.dtype, lowest, highest):
            raise InputError(
                f"{source.title} holds {'values' if whole else 'fractions'} from {lowest:g} to {highest:g}, but input "
                f"'{tensor.name}' takes {tensor.dtype}. Save the values that the model takes."
            )
        return fitting[0], as_is
    if in_255ths and not whole and lowest >= 0 and highest <= 1:
        return "uint8", as_is._replace(divisor=255.0)
    return min([*fitting, "float16" if half else widest], key=lambda name: np.dtype(name).itemsize), as_is


def _holds(dtype: str, lowest: float, highest: float) -> bool:
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return least <= lowest and highest <= most
