"""How far a case's outputs are from the fp32 reference, and whether that is too far to call them the same model."""

import collections
import math
import zipfile  # noqa: F401  # np.load would import it in the middle of the pass
from typing import Any, Counter, Dict, Iterator, Optional, Tuple

import numpy as np

from jetfleet_agent.errors import AgentError
from jetfleet_agent.metrics.batch import Batch, samples_first
from jetfleet_agent.metrics.binary import threshold_of
from jetfleet_agent.metrics.classes import (
    NoClassOutput,
    are_indices,
    class_output,
    class_rows,
    is_classifier,
    top_classes,
)
from jetfleet_agent.metrics.masks import mask_level, masked_in_both
from jetfleet_agent.records.data import Drift, PackedData, Reference
from jetfleet_agent.store import Store

# Relative errors well past what rounding alone gives in each precision. An output of zeros has an error of 1.
LIMITS = {"fp32": 0.01, "fp16": 0.1, "int8": 0.5}
_ADVICE = {
    "fp32": "This runtime does not compute what the ONNX model does; check that source and weights belong together.",
    "fp16": "A layer probably overflows fp16, as normalisation layers can; use fp32, or keep that layer in fp32.",
    "int8": "Calibrate on more samples like the scored ones, or use fp16.",
}
_NOT_FINITE_ADVICE = {
    "fp32": "Check the model's weights and the data's preprocessing.",
    "fp16": "A value probably passed fp16's limit of 65,504; use fp32, or keep that layer in fp32.",
    "int8": "If fp32 passes, a layer cannot be quantised or has passed fp16's limit; keep that layer in fp32.",
}
# Outputs that share a large offset hide any error from the limits above, so it must also stay under their spread.
SPREAD_LIMIT = 0.9
# Rounding moves a few items across a threshold, but it does not add or drop this share of them.
LENGTH_LIMIT = 0.5
ENOUGH_VALUES = 100  # for either of those to be more than chance


class _Distance:
    """Running sums for one output."""

    def __init__(self, of_indices: bool, mask: Optional[float]) -> None:
        self._mask = mask
        self._of_indices = of_indices  # class 2 is no nearer to class 1 than class 9 is
        self.values = self._changed = 0
        self.largest = self._error_squares = self._squares = self._sum = 0.0

    def add(self, actual: Any, expected: Any) -> None:
        actual, expected = actual.ravel(), expected.astype(np.float64).ravel()
        if self._mask is not None:
            real = ~masked_in_both(actual, expected, self._mask)
            actual, expected = actual[real], expected[real]
        error = np.abs(actual - expected)
        self.values += expected.size
        self._changed += int(np.count_nonzero(error))
        self.largest = float(error.max(initial=self.largest))
        self._error_squares += float(np.square(error).sum())
        self._squares += float(np.square(expected).sum())
        self._sum += float(expected.sum())

    def relative(self) -> float:
        """Against a reference of zeros, the root mean square error. Of indices, the share that changed."""
        if self._of_indices:
            return self._changed / (self.values or 1)
        return math.sqrt(self._error_squares / (self._squares or self.values or 1))

    def drowns_the_signal(self) -> bool:
        if self._of_indices:
            return False
        spread_squares = self._squares - self._sum**2 / (self.values or 1)
        return self.values >= ENOUGH_VALUES and self._error_squares > SPREAD_LIMIT**2 * spread_squares


class DriftTally:
    def __init__(self, store: Store, data: PackedData, reference: Optional[Reference]) -> None:
        self._data, self._reference = data, reference
        self._expected: Dict[str, Any] = {}
        if reference:
            with np.load(str(store.path(reference.outputs))) as arrays:
                self._expected = dict(arrays)
        self._masks: Dict[str, Optional[float]] = {}
        self._distances: Dict[str, _Distance] = {}
        self._due_values: Counter[str] = collections.Counter()  # of the outputs whose length varies
        self._odd_values: Counter[str] = collections.Counter()  # too many or too few
        self._class_output: Optional[str] = None
        self._seen = self._agreeing = 0

    @property
    def obstacle(self) -> Optional[str]:
        if self._reference is None:
            return "the host could not run this model for a reference"
        return None if self._distances else "no output can be matched with the reference sample by sample"

    def refuse_non_finite(self, batch: Batch, precision: str) -> None:
        """Minus infinity passes where it may be a mask; `check` then holds its places against the reference's."""
        for name, values in batch.outputs.items():
            if values.dtype.kind != "f" or np.isfinite(values).all():
                continue
            self._begin(batch)
            if (values < np.inf).all() and (precision == "fp32" or self._masks.get(name) is not None):
                continue
            found = "NaN" if np.isnan(values).any() else "infinity"
            advice = _NOT_FINITE_ADVICE[precision]
            if self._data.synthetic:
                advice += " Random inputs may not suit this model; give real ones with --data."
            raise AgentError(f"output check failed: '{name}' holds {found} in {precision}. {advice}")

    def add(self, batch: Batch) -> None:
        if self._reference is None or batch.start >= self._reference.samples:
            return
        self._begin(batch)
        batch = batch._replace(real=min(batch.real, self._reference.samples - batch.start))
        self._seen += batch.real
        # Whole numbers are classes, counts or indices, among which distance means little.
        measured = [name for name, values in batch.outputs.items() if values.dtype.kind == "f"]
        for name in measured or batch.outputs:
            for actual, expected in self._pairs(batch, name):
                ranked = name in self._reference.ranked
                if ranked:
                    actual, expected = _sorted_values(actual), _sorted_values(expected)
                if name not in self._distances:
                    self._distances[name] = _Distance(are_indices(expected) and not ranked, self._masks.get(name))
                self._distances[name].add(actual, expected)
        if self._class_output:
            answers = top_classes(class_rows(batch, self._class_output), self._threshold)
            self._agreeing += int(np.count_nonzero(answers == self._answers[batch.start : batch.start + batch.real]))

    def result(self) -> Optional[Drift]:
        if self.obstacle:
            return None
        return Drift(
            relative_error=max(distance.relative() for distance in self._distances.values()),
            max_abs_error=max(distance.largest for distance in self._distances.values()),
            top1_agreement=self._agreeing / self._seen if self._class_output else None,
            samples=self._seen,
        )

    def check(self, precision: str) -> None:
        for name, due in self._due_values.items():
            if due >= ENOUGH_VALUES and self._odd_values[name] > LENGTH_LIMIT * due:
                raise AgentError(
                    f"output check failed: the length of '{name}' is {self._odd_values[name] / due:.0%} away from the "
                    f"fp32 reference's over {self._seen:,} samples. {_ADVICE[precision]}"
                )
        for name, distance in self._distances.items():
            if not math.isfinite(distance.largest):
                raise AgentError(
                    f"output check failed: '{name}' in {precision} and the fp32 reference hold infinity or NaN in "
                    f"different places. {_ADVICE[precision]}"
                )
            error = distance.relative()
            if error > LIMITS[precision]:
                excess = f"the limit in {precision} is {LIMITS[precision]:.0%}"
            elif error > LIMITS["fp32"] and distance.drowns_the_signal():
                excess = "that is as much as its values vary"
            else:
                continue
            raise AgentError(
                f"output check failed: '{name}' is {error:.1%} away from the fp32 reference over {self._seen:,} "
                f"samples, and {excess}. {_ADVICE[precision]}"
            )

    def _begin(self, batch: Batch) -> None:
        reference = self._reference
        if reference is None or self._masks:
            return
        self._masks = {name: mask_level(self._values_of(name, reference.samples)) for name in batch.outputs}
        try:
            name = class_output(batch, self._data.class_output, self._data.binary)
        except NoClassOutput:
            return
        # Seeded values belong to no class, so which one wins for them says nothing.
        if name in reference.ranked or self._data.synthetic:
            return
        values, width = self._values_of(name, reference.samples), class_rows(batch, name).shape[1]
        if values.size != reference.samples * width:
            return
        rows = values.reshape(reference.samples, width)
        if is_classifier(self._data, name, rows):
            self._class_output = name
            self._threshold = threshold_of(rows) if width == 1 else 0
            self._answers = top_classes(rows, self._threshold)

    def _values_of(self, name: str, samples: int) -> Any:
        """The reference's, in no particular shape."""
        if name in self._expected:
            return self._expected[name][:samples]
        return np.concatenate([np.ravel(self._expected.get(f"{name}/{index}", [])) for index in range(samples)])

    def _pairs(self, batch: Batch, name: str) -> Iterator[Tuple[Any, Any]]:
        """Arrays of one shape, samples first: the case's and the reference's."""
        actual = batch.outputs[name]
        if name in self._expected:
            expected = self._expected[name][batch.start : batch.start + batch.real]
            rows = actual[None] if batch.size == 1 else batch.rows(name)
            if rows is None:
                rows = samples_first(actual, expected[:1].shape, batch.size)
                rows = None if rows is None else rows[: batch.real]
            if rows is not None and rows.size != expected.size:
                raise AgentError(
                    f"output check failed: '{name}' has shape {list(actual.shape)} at batch {batch.size}, "
                    f"but each sample of the fp32 reference has shape {list(expected.shape[1:])}"
                )
            if rows is not None:
                yield rows.reshape(expected.shape), expected
        elif batch.size == 1:
            expected = self._expected.get(f"{name}/{batch.start}")
            if expected is None:
                return
            self._due_values[name] += expected.size
            self._odd_values[name] += abs(actual.size - expected.size)
            if expected.shape == actual.shape:  # outputs of different lengths have no distance
                yield actual[None], expected[None]
        elif self._reference and name not in self._reference.ranked and f"{name}/0" in self._expected:
            rows = samples_first(actual, self._expected[f"{name}/0"].shape, batch.size)
            for index, own in enumerate([] if rows is None else rows[: batch.real], batch.start):
                expected = self._expected[f"{name}/{index}"]
                if own.size == expected.size:
                    yield own.reshape(expected.shape)[None], expected[None]


def _sorted_values(rows: Any) -> Any:
    return np.sort(rows.reshape(len(rows), rows[0].size), axis=1)
