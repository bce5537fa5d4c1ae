"""Which samples are scored and which calibrate, and in what order."""

import functools
import itertools
import random
from collections.abc import Sequence

from jetfleet.data.dataset import Dataset
from jetfleet.data.recipe import FEW_CALIBRATION_SAMPLES, MAX_DRIFT_SAMPLES, Recipe


def spared_by_calibration(dataset: Dataset, recipe: Recipe) -> int:
    """How many of the first scored samples calibration leaves alone.

    No sample that set int8's ranges is clipped by them, so drift on those would come out too low.
    """
    if dataset.training and not recipe.stands_in:
        return 0
    if recipe.stands_in:  # the user gave these for calibration, so it gets most
        return min(recipe.scored, dataset.size // 5)
    if dataset.size - recipe.scored >= FEW_CALIBRATION_SAMPLES:
        return recipe.scored
    return min(recipe.scored, dataset.size // 2, MAX_DRIFT_SAMPLES)


def choose(dataset: Dataset, recipe: Recipe, spared: int) -> Sequence[int]:
    """The samples to pack. Data is often sorted by class, so the first, on which drift is measured, are drawn."""
    order = shuffled(dataset.size)
    if recipe.calibrating and (recipe.scored or not recipe.stands_in):
        return _from_each_class(dataset, order[spared:])[: recipe.limit]
    # Arrays are packed far quicker in their own order.
    return order[:MAX_DRIFT_SAMPLES][: recipe.limit] + sorted(order[MAX_DRIFT_SAMPLES : recipe.limit])


@functools.lru_cache(maxsize=1)  # scoring and calibration ask for the same
def shuffled(count: int) -> list[int]:
    generator = random.Random(0)
    return sorted(range(count), key=lambda _: generator.random())  # random() is stable across Pythons


def _from_each_class(dataset: Dataset, order: list[int]) -> list[int]:
    if not dataset.labels:
        return order
    by_class: dict[int, list[int]] = {}
    for index in order:
        by_class.setdefault(dataset.labels.numbers[index], []).append(index)
    return [index for turn in itertools.zip_longest(*by_class.values()) for index in turn if index is not None]
