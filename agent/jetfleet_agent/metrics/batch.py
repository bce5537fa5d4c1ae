from typing import Any, Dict, NamedTuple, Optional, Tuple

import numpy as np


class Batch(NamedTuple):
    """One batch's outputs."""

    start: int  # the number of its first sample
    real: int  # how many of its samples are not padding
    size: int
    outputs: Dict[str, Any]

    def rows(self, name: str) -> Optional[Any]:
        """An output without the padding, or None if it does not have a row for each sample."""
        values = self.outputs[name]
        squeezed = values.ndim == 0 or len(self.outputs) == values.ndim == 1 < len(values)
        if self.size == 1 and squeezed:  # squeeze() took the batch's axis too
            return values[None]
        return values[: self.real] if values.shape[:1] == (self.size,) else None


def samples_first(values: Any, alone: Tuple[int, ...], size: int) -> Optional[Any]:
    """An output as [samples, *alone], given its shape for one of them. A recurrent layer's has them second."""
    for axis, length in enumerate(values.shape):
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        if length == size and alone in (before + after, (*before, 1, *after)):
            return np.moveaxis(values, axis, 0).reshape(size, *alone)
    return None
