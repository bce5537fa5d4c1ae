"""A detector's outputs as boxes. The host scores them, so that boards need no COCO library."""

from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence

import numpy as np

from jetfleet_agent.errors import AgentError
from jetfleet_agent.metrics.batch import Batch
from jetfleet_agent.records.blob import Blob
from jetfleet_agent.records.data import Detector
from jetfleet_agent.store import Store

KEPT = 100  # for each image, as in COCO's own results
# Ultralytics' settings for validation.
MIN_SCORE = 0.001
MAX_OVERLAP = 0.7
MAX_CANDIDATES = 30_000


class Found(NamedTuple):
    """In one image."""

    boxes: Any  # left, top, right and bottom, in shares of the input's width and height
    scores: Any
    labels: Any
    classes: int  # how many the model has; 0 where its outputs do not show it

    def best(self) -> Any:
        """Rows of box, score and label."""
        order = np.argsort(-self.scores, kind="mergesort")[:KEPT]
        order = order[self.scores[order] > 0]
        return np.column_stack([self.boxes[order], self.scores[order], self.labels[order]])


class DetectionTally:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._rows: List[Any] = []
        self.classes = 0

    def add(self, batch: Batch) -> None:
        for sample, outputs in enumerate(each_sample(batch), start=batch.start):
            found = read_detections(outputs, self._detector)
            best = found.best()
            self._rows.append(np.column_stack([np.full(len(best), sample), best]).astype(np.float32))
            self.classes = found.classes

    def rows(self) -> Any:
        """Sample number, box, score and label."""
        return np.concatenate(self._rows)

    def save(self, store: Store) -> Blob:
        with store.scratch() as folder:
            np.savez(str(folder / "detections.npz"), rows=self.rows(), classes=self.classes)
            return store.adopt(folder / "detections.npz")


def read_detections(outputs: Dict[str, Any], detector: Detector) -> Found:
    """From one image's outputs, without their batch axis."""
    size = np.array([detector.width, detector.height] * 2, np.float32)
    boxes = _named(outputs, ("box",), rank=2)
    if boxes is not None and boxes.shape[1] != 4:
        boxes = None
    logits = _named(outputs, ("logit",), rank=2)
    if detector.layout in (None, "detr", "rt-detr") and boxes is not None and logits is not None:
        return _from_queries(logits, _corners(boxes), sigmoid=detector.layout == "rt-detr")
    scores = _named(outputs, ("score", "conf"), rank=1)
    labels = _named(outputs, ("label", "class"), rank=1)
    if detector.layout in (None, "boxes") and boxes is not None and scores is not None and labels is not None:
        counts = [values.item() for name, values in outputs.items() if "num" in name.lower() and values.size == 1]
        count = int(counts[0]) if counts else len(scores)
        return Found(boxes[:count] / size, scores[:count], labels[:count], 0)
    table = next(iter(outputs.values())).astype(np.float32)
    if detector.layout != "yolo" and _are_finished_rows(table, named=detector.layout == "boxes"):
        return Found(table[:, :4] / size, table[:, 4], table[:, 5], 0)
    if detector.layout in (None, "yolo") and table.ndim == 2 and len(outputs) == 1 and min(table.shape) > 4:
        found = _from_grid(table)
        return found._replace(boxes=found.boxes / size)
    shapes = ", ".join(f"{name} {list(values.shape)}" for name, values in outputs.items())
    raise AgentError(
        f"the model's outputs for one image ({shapes}) are not in a known detector's layout: logits and boxes (detr, "
        "rt-detr); boxes, scores and labels, or rows of those six values (boxes); or one raw table (yolo)"
    )


def each_sample(batch: Batch) -> Iterator[Dict[str, Any]]:
    if all(batch.rows(name) is not None for name in batch.outputs) and any(
        values.ndim > 2 for values in batch.outputs.values()
    ):
        for index in range(batch.real):
            yield {name: values[index] for name, values in batch.outputs.items()}
    elif batch.size == 1:  # torchvision's detectors have no batch axis
        yield batch.outputs
    else:
        raise AgentError("this detector's outputs do not say which image each box is in; use --batch 1")


def _named(outputs: Dict[str, Any], words: Sequence[str], rank: int) -> Optional[Any]:
    for name, values in outputs.items():
        if values.ndim == rank and any(word in name.lower() for word in words):
            return values.astype(np.float32)
    return None


def _are_finished_rows(table: Any, named: bool) -> bool:
    """A one-class YOLOv5's raw table has six columns too, and fp16 rounds its last to 1. Its boxes are not corners."""
    if table.ndim != 2 or table.shape[1] != 6 or (table[:, 5] % 1).any():
        return False
    return named or 2 * int(np.count_nonzero((table[:, 2:4] >= table[:, :2]).all(axis=1))) >= len(table)


def _corners(centred: Any) -> Any:
    centres, halves = centred[:, :2], centred[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves])


def _from_queries(logits: Any, boxes: Any, sigmoid: bool) -> Found:
    if sigmoid:
        scores = np.exp(-np.logaddexp(0, -logits))
        queries, labels = np.divmod(np.argsort(-scores, axis=None, kind="mergesort")[:KEPT], scores.shape[1])
        return Found(boxes[queries], scores[queries, labels], labels, scores.shape[1])
    scores = softmax(logits)[:, :-1]  # the last class is "no object"
    return Found(boxes, scores.max(axis=1), scores.argmax(axis=1), scores.shape[1])


def softmax(logits: Any) -> Any:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _from_grid(table: Any) -> Found:
    """YOLOv8 and later have a column for each cell; YOLOv5 has a row, with a score for "any object" too."""
    cells = table.T if table.shape[0] < table.shape[1] else table
    scores = cells[:, 4:] if cells is not table else cells[:, 5:] * cells[:, 4:5]
    places, labels = np.nonzero(scores > MIN_SCORE)
    order = np.argsort(-scores[places, labels], kind="mergesort")[:MAX_CANDIDATES]
    places, labels = places[order], labels[order]
    boxes = _corners(cells[places])
    kept = suppress_overlaps(boxes, labels)
    return Found(boxes[kept], scores[places, labels][kept], labels[kept], scores.shape[1])


def suppress_overlaps(boxes: Any, labels: Any) -> List[int]:
    """Non-maximum suppression within each class, of boxes that come best first."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    alive = np.ones(len(boxes), bool)
    kept: List[int] = []
    while len(kept) < KEPT and alive.any():
        best = int(alive.argmax())
        kept.append(best)
        rivals = np.flatnonzero(alive & (labels == labels[best]))
        sides = np.minimum(boxes[rivals, 2:], boxes[best, 2:]) - np.maximum(boxes[rivals, :2], boxes[best, :2])
        shared = sides.clip(min=0).prod(axis=1)
        alive[rivals] = shared <= MAX_OVERLAP * (areas[rivals] + areas[best] - shared)
        alive[best] = False
    return kept
