"""Top-1 and top-5."""

from typing import Any, List, Optional, Sequence

import numpy as np

from jetfleet_agent.errors import AgentError
from jetfleet_agent.metrics.batch import Batch
from jetfleet_agent.metrics.binary import doubt_about, is_one_score, threshold_of
from jetfleet_agent.records.data import Accuracy, PackedData
from jetfleet_agent.records.notice import Notice
from jetfleet_agent.store import Store

_CLASS_WORDS = ("logit", "prob", "softmax", "class")
_SCORE_WORDS = ("logit", "prob", "softmax", "pred", "class", "score")
_EMBEDDING_WORDS = ("embed", "feat", "hidden", "pooler", "state")


class NoClassOutput(AgentError):
    """The model is not a classifier, or it is unclear which output classifies."""


def class_output(batch: Batch, named: Optional[str], binary: bool = False) -> str:
    """The output that holds a score for each class, or else each sample's class number. Two classes may share one."""
    if named is not None and named not in batch.outputs:
        raise AgentError(f"the model has no output '{named}'; give --class-output one of: {', '.join(batch.outputs)}")
    fitting = [name for name in batch.outputs if named in (None, name) and _classifies(batch.rows(name), binary)]
    embeddings = [name for name in fitting if not named and _is_embedding(name)]
    picked = [name for name in fitting if not named and _is_a_selection(batch, name)]
    fitting = [name for name in fitting if name not in embeddings + picked]
    rows = {name: class_rows(batch, name) for name in fitting}
    scores = [name for name in fitting if rows[name].shape[1] > 1]
    if not any(rows[name].shape[1] == 2 for name in scores):
        scores += [name for name in fitting if is_one_score(rows[name])]
    scores = scores or fitting
    # Names choose between a head's logits and its probabilities, but not between two heads.
    heads = {rows[name].shape[1] for name in scores if _mentions(name, _SCORE_WORDS)}
    for word in ("", *_SCORE_WORDS) if len(heads) < 2 else ():
        matching = [name for name in scores if word in name.lower()]
        if len(matching) == 1:
            return matching[0]
    if scores:
        raise NoClassOutput(
            f"several outputs could hold the class scores ({', '.join(scores)}); name one with --class-output"
        )
    if picked:
        raise NoClassOutput(f"output '{picked[0]}' scores only the best few; export the model with every class's score")
    if embeddings:
        raise NoClassOutput(
            f"output '{embeddings[0]}' is taken for an embedding; if it holds class scores, name it with --class-output"
        )
    raise NoClassOutput("no output holds a score for each class, or one score for labels that are 0 and 1")


def is_classifier(data: PackedData, output: str, rows: Any) -> bool:
    """Whether more than its shape says so: an embedding or a regression is a row of numbers too."""
    if data.labels or data.class_output or data.named_classes or _mentions(output, _CLASS_WORDS):
        return True
    return rows.shape[1] == 1 or bool(rows.min() >= 0 and np.abs(rows.sum(axis=1) - 1).max() < 0.01)


def class_rows(batch: Batch, name: str) -> Any:
    """[samples, classes] of scores, or [samples, 1] of class numbers or of scores for class 1."""
    rows: Any = batch.rows(name)
    return rows.reshape(batch.real, -1)


def class_count(rows: Any) -> int:
    """0 for class numbers, which do not show it."""
    if rows.shape[1] > 1:
        return int(rows.shape[1])
    return 2 if is_one_score(rows) else 0


def top_classes(rows: Any, threshold: float) -> Any:
    if rows.shape[1] > 1:
        return rows.argmax(axis=1)
    return (rows[:, 0] > threshold if is_one_score(rows) else rows[:, 0]).astype(np.int64)


def refuse_unknown_classes(labels: Any, classes: int, output: str) -> None:
    if labels.max() >= classes:
        from_one = labels.min() == 1 and labels.max() == classes
        raise AgentError(
            f"the labels go up to {labels.max()}, but output '{output}' has {classes} classes, 0 to {classes - 1}. "
            + ("Number the labels from 0." if from_one else "Use the data that this model was trained for.")
        )


def _mentions(name: str, words: Sequence[str]) -> bool:
    return any(word in name.lower() for word in words)


def _is_embedding(name: str) -> bool:
    return _mentions(name, _EMBEDDING_WORDS) and not _mentions(name, _SCORE_WORDS)


def _is_a_selection(batch: Batch, name: str) -> bool:
    """As from TopK or NMS: another output says which class each score is for."""
    shape = batch.outputs[name].shape
    return not are_indices(batch.outputs[name]) and any(
        are_indices(values) and values.shape == shape for values in batch.outputs.values()
    )


def are_indices(values: Any) -> bool:
    """Narrower integers may be quantised scores or pixels."""
    return bool(values.dtype.kind == "b" or (values.dtype.kind in "iu" and values.itemsize >= 4))


def _classifies(rows: Optional[Any], binary: bool) -> bool:
    if rows is None or not rows.size:
        return False
    width = rows[0].size
    if width == 1:
        return binary or rows.dtype.kind in "iu"
    return width in rows.shape[1:] and not are_indices(rows)


class ClassTally:
    def __init__(self, store: Store, data: PackedData) -> None:
        self.obstacle: Optional[str] = None
        if data.labels is None:
            self.obstacle = "no data was given" if data.synthetic else "the data has no labels"
        else:
            self._labels = np.load(str(store.path(data.labels)))
        self._data = data
        self._seen = self._first = self._in_five = self._classes = 0
        self._single_scores: List[Any] = []

    def add(self, batch: Batch) -> None:
        if not self.obstacle and not self._seen:
            self._begin(batch)
        if self.obstacle:
            return
        rows = class_rows(batch, self._output)
        self._seen += batch.real
        if is_one_score(rows):
            self._add_single_scores(rows)
            return
        labels = self._labels[batch.start : batch.start + batch.real]
        missed = np.flatnonzero(top_classes(rows, 0) != labels)
        self._first += batch.real - len(missed)
        if self._classes > 5:
            self._in_five += batch.real - int(np.count_nonzero(_places(rows[missed], labels[missed]) >= 5))

    def result(self) -> Optional[Accuracy]:
        if self.obstacle:
            return None
        return Accuracy(self._first / self._seen, self._in_five / self._seen if self._classes > 5 else None, self._seen)

    def notices(self) -> List[Notice]:
        if self.obstacle or not self._classes or self._seen < 100:
            return []
        if self._first / self._seen > min(0.55, 1.5 / self._classes + 0.01):
            return []
        message = (
            f"top-1 of {self._first / self._seen:.1%} is about what guessing among {self._classes} classes gives; "
            "check the preprocessing, and that the labels are numbered as the model's classes are"
        )
        return [Notice("chance-accuracy", message)]

    def _add_single_scores(self, rows: Any) -> None:
        """They are judged after the last batch, when their range shows what they are."""
        self._single_scores.append(rows[:, 0])
        if self._seen < self._data.samples:
            return
        scores = np.concatenate(self._single_scores)
        self._first = int(np.count_nonzero((scores > threshold_of(scores)) == self._labels))
        doubt = doubt_about(scores, self._labels)
        if doubt:
            self.obstacle = (
                f"output '{self._output}' goes from {scores.min():.3g} to {scores.max():.3g} and {doubt}, so it is "
                "neither a probability nor a logit; export the model with one of those, or with the class"
            )

    def _begin(self, batch: Batch) -> None:
        try:
            self._output = class_output(batch, self._data.class_output, self._data.binary)
        except NoClassOutput as error:
            self.obstacle = str(error)
            return
        self._classes = class_count(class_rows(batch, self._output))
        if self._classes:
            refuse_unknown_classes(self._labels, self._classes, self._output)


def _places(rows: Any, labels: Any) -> Any:
    """How many classes come before each label. Ties go to the lower class, as with argmax."""
    own = rows[np.arange(len(rows)), labels][:, None]
    return ((rows > own) | ((rows == own) & (np.arange(rows.shape[1]) < labels[:, None]))).sum(axis=1)
