"""Which warnings cast doubt on a row, and on what about it."""

from collections.abc import Collection

from jetfleet.runs.record import Case
from jetfleet_agent.records.notice import Notice

SPEED, ENERGY, OUTPUTS, DEADLINES = ANYTHING = ("speed", "energy", "outputs", "deadlines")

# These tell how the figures came about, and leave them standing.
ADVISORY = frozenset(
    {
        "calibrated-on-scored-data",
        "enqueue-bound",
        "few-calibration-samples",
        "interrupted",
        "no-jtop",
        "preprocessing-assumed",
        "reduced-reference",
        "resize-assumed",
        "synthetic-data",
        "unlisted-images",
    }
)

# A code that is in neither list casts doubt on everything, so that a new kind of warning errs on the safe side.
_DOUBTS = {
    "accuracy-lost": [OUTPUTS],
    "chance-accuracy": [OUTPUTS],
    "clocks-moved": [SPEED, ENERGY],
    "few-power-samples": [ENERGY],
    "int8-overflow": [OUTPUTS],
    "missed-deadlines": [DEADLINES],
    "no-reference": [OUTPUTS],
    "other-load": [SPEED, ENERGY],
    "over-current": [SPEED, ENERGY],
    "state-left": [SPEED, ENERGY],
    "thermal-throttling": [SPEED, ENERGY],
    "unstable-timing": [SPEED, ENERGY],
}


def flags_of(case: Case, about: Collection[str] = ANYTHING, allowed: Collection[str] = ()) -> list[Notice]:
    return [
        notice
        for notice in case.warnings
        if notice.code not in ADVISORY
        and notice.code not in allowed
        and any(topic in about for topic in _DOUBTS.get(notice.code, ANYTHING))
    ]
