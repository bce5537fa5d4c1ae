"""Outputs that rule values out on purpose: masked logits, and the logarithm of a probability of zero."""

from typing import Any, Optional

import numpy as np

# Models write -10,000, -1e9 or the lowest float for minus infinity. A few such values would dwarf every real one.
_STAND_IN = -9000.0
_LOWEST_BESIDE_A_STAND_IN = -1000.0
# A probability with this logarithm is about to underflow in fp32, so rounding decides whether it has.
_NEXT_TO_NOTHING = -80.0


def mask_level(reference: Any) -> Optional[float]:
    """At or below which a value of this output is a mask. None if it has no masks."""
    if reference.dtype.kind != "f" or not reference.size or reference.min() > _STAND_IN:
        return None
    others = reference[reference > _STAND_IN]
    if others.size and others.min() > _LOWEST_BESIDE_A_STAND_IN:
        return _STAND_IN
    return -np.inf if reference.min() == -np.inf else None


def masked_in_both(actual: Any, expected: Any, level: float) -> Any:
    return (np.minimum(actual, expected) <= level) & (np.maximum(actual, expected) <= _NEXT_TO_NOTHING)
