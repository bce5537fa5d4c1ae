"""Classifiers of two classes that give one number for a sample: the probability of class 1, or its logit."""

from typing import Any, Optional

import numpy as np

_ROUNDING = 0.01  # how far a reduced precision may take a probability past 0 or 1


def is_one_score(rows: Any) -> bool:
    return bool(rows.shape[1] == 1 and rows.dtype.kind == "f")


def threshold_of(scores: Any) -> float:
    """Above which a sample is of class 1. It takes many samples' scores, since one logit can pass for a probability."""
    return 0.5 if scores.min() >= -_ROUNDING and scores.max() <= 1 + _ROUNDING else 0.0


def doubt_about(scores: Any, labels: Any) -> Optional[str]:
    """Why scores that are no probabilities do not look like logits either, as a distance or a regression would not."""
    if threshold_of(scores) or labels.min() == labels.max():
        return None
    if scores.min() >= 0 or scores.max() <= 0:
        return "never changes its sign"
    errors_at_zero, errors_at_half = (np.count_nonzero((scores > cut) != labels) for cut in (0, 0.5))
    if scores.min() > -1 and scores.max() < 2 and errors_at_zero > 2 * errors_at_half + 3:
        return "parts the classes at 0.5"
    return None
