"""Trying the data on the fp32 model before any board sees it, to refuse what would give a wrong accuracy."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from jetfleet.cache import Cache
from jetfleet.data.annotations import Truth
from jetfleet.data.arrays import Array
from jetfleet.data.class_names import refuse_other_length
from jetfleet.data.coco import category_ids, matched_categories
from jetfleet.data.entry import DataEntry
from jetfleet.data.prepare import PreparedData
from jetfleet.data.preprocessing import PRESETS, Stored, normalisation_for, with_preset
from jetfleet.errors import InputError
from jetfleet_agent.errors import AgentError
from jetfleet_agent.files import read_record
from jetfleet_agent.metrics import classes
from jetfleet_agent.metrics.batch import Batch
from jetfleet_agent.metrics.binary import is_one_score, threshold_of
from jetfleet_agent.metrics.detections import DetectionTally
from jetfleet_agent.records.data import Detector, Normalisation, PackedData
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.samples import Samples, batch_size

Run = Callable[[dict[str, Array]], dict[str, Array]]
Guess = tuple[int, int]  # the model's class and the right one

# A trial takes 1,000 samples of 28x28, and 64 of 224x224.
TRIAL_VALUES = 8 << 20
TRIAL_SAMPLES = (64, 1000)
TRIAL_SAMPLES_A_CLASS = 10  # to see their order, where that keeps within the limit
GLANCE = 16  # guesses that end a trial early, if most are right
CLEAR_MARGIN = 3.5  # standard deviations, in a sign test


def review(entry: DataEntry, prepared: PreparedData, inputs: list[Tensor], cache: Cache, run: Run) -> None:
    """`run` takes arrays shaped like `inputs`. Raises InputError."""
    data = prepared.scoring
    trial = _Trial(inputs, cache, run)
    try:
        if data.annotations:
            _review_detector(trial, data, cache)
        elif data.labels or entry.class_output or prepared.class_names:
            _review_classifier(trial, prepared, cache)
    except classes.NoClassOutput:
        return  # the rows say why they have no accuracy
    except AgentError as error:
        raise InputError(str(error)) from None


class _Trial:
    """The model on batches taken evenly from the whole data."""

    def __init__(self, inputs: list[Tensor], cache: Cache, run: Run) -> None:
        self._least = TRIAL_SAMPLES[0]
        self.buffers = {each.name: np.empty(each.shape, each.dtype) for each in inputs}
        self._size = batch_size(self.buffers)
        self._cache, self._run = cache, run
        self.threshold = 0.0  # for a model with one score

    def cover(self, count: int) -> None:
        """Take enough samples to show the order of that many classes."""
        if TRIAL_SAMPLES_A_CLASS * count <= TRIAL_SAMPLES[1]:
            self._least = max(self._least, TRIAL_SAMPLES_A_CLASS * count)

    def filled(self, data: PackedData) -> Iterator[tuple[int, int]]:
        """Fill the buffers with each batch in turn, and give its start and how many of its samples are real."""
        sample_values = sum(buffer.size for buffer in self.buffers.values()) // self._size
        wanted = min(max(TRIAL_VALUES // sample_values, self._least), TRIAL_SAMPLES[1])
        samples = Samples(self._cache, data)
        starts = range(0, data.samples, self._size)
        for index in np.random.RandomState(0).permutation(len(starts))[: math.ceil(wanted / self._size)]:
            yield starts[index], samples.fill(starts[index], self.buffers)

    def batches(self, data: PackedData) -> Iterator[Batch]:
        return (Batch(start, real, self._size, self._run(self.buffers)) for start, real in self.filled(data))

    def guesses(self, data: PackedData, output: str, labels: Array) -> Iterator[Guess]:
        for batch in self.batches(data):
            guessed = classes.top_classes(classes.class_rows(batch, output), self.threshold)
            yield from zip(guessed.tolist(), labels[batch.start :][: batch.real].tolist(), strict=True)


def _review_classifier(trial: _Trial, prepared: PreparedData, cache: Cache) -> None:
    data = prepared.scoring
    first = next(trial.batches(data))
    output = classes.class_output(first, data.class_output, data.binary)
    rows = classes.class_rows(first, output)
    count = classes.class_count(rows)
    if count:
        _refuse_other_count(prepared, count)
    if data.labels is None:
        return
    labels = np.load(cache.path(data.labels))
    if count:
        classes.refuse_unknown_classes(labels, count, output)
    if is_one_score(rows):
        trial.threshold = threshold_of(
            np.concatenate([classes.class_rows(each, output) for each in trial.batches(data)])
        )
    for name, stored in itertools.islice(prepared.undeclared.items(), 1):
        _refuse_unsuited_scaling(trial, data, name, stored, output, labels)
    trial.cover(len(np.unique(labels)))
    guesses = trial.guesses(data, output, labels)
    if prepared.alphabetical and prepared.class_names:
        _refuse_unalphabetical(list(guesses), prepared.class_names)
    elif moved := _misnumbered(guesses):
        raise InputError(
            f"the labels are not numbered as the model's classes are: it takes label {moved[1]} for class {moved[0]}, "
            "and so on. Look for a background class, or for folders that training sorted as text (0, 1, 10, 2), "
            "and list the classes in the model's order with --classes."
        )


def _refuse_unsuited_scaling(
    trial: _Trial, data: PackedData, name: str, stored: Stored, output: str, labels: Array
) -> None:
    def hits(normalisation: Normalisation | None) -> Array:
        inputs = data.inputs | {name: data.inputs[name]._replace(normalisation=normalisation)}
        return np.array([a == b for a, b in trial.guesses(data._replace(inputs=inputs), output, labels)])

    assumed = hits(data.inputs[name].normalisation)
    tried = {flags: hits(each) for flags, each in _usual_normalisations(trial, data, name, stored).items()}
    flags = max(tried, key=lambda flags: tried[flags].sum())
    if _clearly_better(tried[flags], assumed):
        default = "dividing pixels by 255" if stored.pixels else "taking the values as they are"
        raise InputError(
            f"no preprocessing is declared, and {default} does not suit this model: on "
            f"{len(assumed):,} samples top-1 is {assumed.mean():.1%} that way, and {tried[flags].mean():.1%} with "
            f"{flags}. Declare what it was trained with: --preprocess, or --scale, --mean and --std."
        )


def _refuse_other_count(prepared: PreparedData, count: int) -> None:
    names = prepared.class_names
    if names and prepared.alphabetical and len(names) != count:
        raise InputError(
            f"the data names {len(names):,} classes ({', '.join(names[:3])}...), but the model has {count:,}, so their "
            "numbers are unknown. List all the model's class names in its order with --classes, or label by number. "
            "If these are not classes, give the data as --calib."
        )
    if names:
        refuse_other_length(names, count)


def _usual_normalisations(
    trial: _Trial, data: PackedData, name: str, stored: Stored
) -> dict[str, Normalisation | None]:
    """By the flags that declare them."""
    assumed = data.inputs[name].normalisation
    assert assumed
    buffer = trial.buffers[name]
    tensor = Tensor(name, buffer.dtype.name, list(buffer.shape))
    colour = buffer.ndim == 4 and buffer.shape[assumed.channel_axis] == 3
    usual = {}
    for preset in ("raw", "unit", "keras", *(("imagenet", "caffe") if colour else ("mnist",))):
        scaled = not stored.pixels and not stored.is_scaled and "scale" not in PRESETS[preset]
        keys = {"preprocess": preset, "layout": "nhwc" if assumed.channel_axis == 3 else "nchw"}
        entry = with_preset(DataEntry().model_copy(update=keys | {"scale": 1 / 255 if scaled else None}))
        usual[f"--preprocess {preset}{' --scale 1/255' * scaled}"] = normalisation_for(entry, tensor, stored)
    mean, square = np.mean([(buffer.mean(), np.square(buffer).mean()) for _ in trial.filled(data)], axis=0).tolist()
    std = math.sqrt(max(square - mean**2, 1e-6))
    return usual | {f"--mean {mean:.3f} --std {std:.3f}": assumed._replace(mean=[mean], std=[std])}


def _refuse_unalphabetical(guesses: list[Guess], names: list[str]) -> None:
    """Alphabetical order is only a custom, so any other that suits the model clearly better is enough."""
    guessed, right = np.array(guesses).T
    renumbered = _as_usually_guessed(guessed, right)
    if _clearly_better(guessed == renumbered, guessed == right):
        guess, label = _first_moved(renumbered, right)
        raise InputError(
            f"the model does not number its classes alphabetically: it takes most of '{names[label]}' for class "
            f"{guess}, not {label}. List the class names in its order with --classes."
        )


def _misnumbered(guesses: Iterator[Guess]) -> Guess | None:
    """An example, if the model is mostly wrong under the given numbers and mostly right under others."""
    glance = list(itertools.islice(guesses, GLANCE))
    if 2 * sum(guess == label for guess, label in glance) >= len(glance):
        return None
    guessed, right = np.array([*glance, *guesses]).T
    renumbered = max(
        _as_usually_guessed(guessed, right), right + 1, right - 1, key=lambda each: (each == guessed).sum()
    )
    hits, given_hits = guessed == renumbered, guessed == right
    if hits.mean() > max(0.5, 2 * given_hits.mean()) and _clearly_better(hits, given_hits):
        # An untrained model gives one answer, which some numbering makes right for the commonest label.
        holding = [hits[right == label].mean() > 0.5 for label in np.unique(right)]
        return _first_moved(renumbered, right) if sum(holding) >= max(2, len(holding) / 3) else None
    return None


def _as_usually_guessed(guessed: Array, right: Array) -> Array:
    """Each label as the class that the model most often takes it for, where the trial shows that."""
    usual = {label: int(np.bincount(guessed[right == label].clip(min=0)).argmax()) for label in set(right.tolist())}
    # A model may confuse a few classes. One that confuses many says nothing about their order.
    if len(set(usual.values())) < 0.75 * len(usual) or len(right) < 5 * len(usual):
        return right
    return np.array([usual[label] for label in right.tolist()])


def _first_moved(renumbered: Array, right: Array) -> Guess:
    index = min(np.flatnonzero(renumbered != right), key=lambda index: right[index])
    return int(renumbered[index]), int(right[index])


def _clearly_better(hits: Array, other_hits: Array) -> bool:
    wins, losses = int((hits & ~other_hits).sum()), int((other_hits & ~hits).sum())
    return wins - losses > CLEAR_MARGIN * math.sqrt(wins + losses)


def _review_detector(trial: _Trial, data: PackedData, cache: Cache) -> None:
    assert data.annotations and data.detector
    batch = next(trial.batches(data))
    tally = _detected(batch, data.detector)
    rows = tally.rows()
    logits = next((values for name, values in batch.outputs.items() if "logit" in name.lower()), None)
    if not data.detector.layout and logits is not None and (logits.argmax(-1) == logits.shape[-1] - 1).mean() < 0.5:
        raise InputError(
            "the model's last class does not look like DETR's 'no object'. Add --detector rt-detr if it scores "
            "each class with a sigmoid, as RT-DETR and Deformable DETR do, or else --detector detr."
        )
    if len(rows) and np.abs(rows[:, 1:5]).max() * max(data.detector.width, data.detector.height) <= 2:
        raise InputError(
            "the model's boxes are not in pixels. Export it with boxes in pixels of its input, x before y."
        )
    truth = read_record(cache.path(data.annotations), Truth)
    categories = category_ids(truth, tally.classes or None, rows.tolist())
    if not (tally.classes or truth.classes):
        return  # scoring then picks the numbering, from every image's boxes
    found = (_detected(each, data.detector).rows().tolist() for each in trial.batches(data))
    if moved := _misnumbered(pair for rows in found for pair in matched_categories(truth, rows, categories)):
        guess, right = (truth.categories.get(str(each), each) for each in moved)
        raise InputError(
            f"the model's classes are in another order than the categories: it takes '{right}' for '{guess}', "
            "and so on. List the class names in its order with --classes."
        )


def _detected(batch: Batch, detector: Detector) -> DetectionTally:
    tally = DetectionTally(detector)
    tally.add(batch)
    return tally
