"""One pass over every sample, apart from timing: accuracy against labels, drift from the reference, and NaN."""

import collections
import time
from typing import Deque, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from jetfleet_agent.metrics.batch import Batch
from jetfleet_agent.metrics.classes import ClassTally
from jetfleet_agent.metrics.detections import DetectionTally
from jetfleet_agent.metrics.drift import DriftTally
from jetfleet_agent.metrics.predictions import predict
from jetfleet_agent.records.data import PackedData, Prediction, Reference, Score
from jetfleet_agent.runtimes.lane import Lane
from jetfleet_agent.samples import Samples
from jetfleet_agent.store import Store


def score(
    lanes: Sequence[Lane], store: Store, data: PackedData, reference: Optional[Reference], precision: str
) -> Score:
    """Raises AgentError if an output is not finite, is far from the reference, or lacks a labelled class."""
    started = time.perf_counter()
    classes = ClassTally(store, data)
    drift = DriftTally(store, data, reference)
    detections = DetectionTally(data.detector) if data.detector and data.annotations else None
    predictions: List[Prediction] = []
    for batch in batches(lanes, Samples(store, data)):
        drift.refuse_non_finite(batch, precision)
        if data.predictions and not batch.start:
            predictions = predict(batch, data)
        classes.add(batch)
        drift.add(batch)
        if detections:
            detections.add(batch)
    drift.check(precision)
    reasons = {"accuracy": None if detections else classes.obstacle, "drift": drift.obstacle}
    return Score(
        accuracy=classes.result(),
        drift=drift.result(),
        missing={figure: reason for figure, reason in reasons.items() if reason},
        notices=classes.notices(),
        detections=detections.save(store) if detections else None,
        predictions=predictions,
        seconds=time.perf_counter() - started,
    )


def batches(lanes: Sequence[Lane], samples: Samples) -> Iterator[Batch]:
    """Every sample's outputs, in order. While the caller reads one lane and it is refilled, the others compute."""
    size = max(len(np.atleast_1d(buffer)) for buffer in lanes[0].inputs.values())
    in_flight: Deque[Tuple[Lane, int]] = collections.deque()

    def oldest() -> Batch:
        lane, start = in_flight.popleft()
        lane.wait()
        return Batch(start, min(size, samples.count - start), size, lane.outputs())

    for turn, start in enumerate(range(0, samples.count, size)):
        if len(in_flight) == len(lanes):
            yield oldest()
        lane = lanes[turn % len(lanes)]
        lane.load(samples, start)
        lane.submit()
        in_flight.append((lane, start))
    while in_flight:
        yield oldest()
