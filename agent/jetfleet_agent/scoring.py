"""One pass over every sample, apart from timing: accuracy against labels, drift from the reference, and NaN."""

import itertools
import time
from typing import Iterator, List, Optional, Sequence

from jetfleet_agent.metrics.batch import Batch
from jetfleet_agent.metrics.classes import ClassTally
from jetfleet_agent.metrics.detections import DetectionTally
from jetfleet_agent.metrics.drift import DriftTally
from jetfleet_agent.metrics.predictions import predict
from jetfleet_agent.records.data import PackedData, Prediction, Reference, Score
from jetfleet_agent.runtimes.lane import Lane
from jetfleet_agent.samples import Samples, batch_size
from jetfleet_agent.store import Store


def score(
    lanes: Sequence[Lane], store: Store, data: PackedData, reference: Optional[Reference], precision: str
) -> Score:
    """Raises AgentError if an output is not finite, is far from the reference, or lacks a labelled class."""
    started = time.perf_counter()
    under_way = batches(lanes, Samples(store, data))  # first, so that the tallies read their files meanwhile
    classes = ClassTally(store, data)
    drift = DriftTally(store, data, reference)
    detections = DetectionTally(data.detector) if data.detector and data.annotations else None
    predictions: List[Prediction] = []
    for batch in under_way:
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
    """Every sample's outputs, in order. The lanes start at once, and compute while the caller looks at a batch."""
    size = batch_size(lanes[0].inputs)
    starts = range(0, samples.count, size)

    def begin(lane: Lane, start: int) -> None:
        if start < samples.count:
            lane.load(samples, start)
            lane.submit()

    def finish(lane: Lane, start: int) -> Batch:
        outputs = lane.collect()
        begin(lane, start + size * len(lanes))
        return Batch(start, min(size, samples.count - start), size, outputs)

    for lane, start in zip(lanes, starts):
        begin(lane, start)
    return map(finish, itertools.cycle(lanes), starts)
