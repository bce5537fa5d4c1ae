"""From a model's data entry to the packed samples that boards score and calibrate with."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from jetfleet.cache import Cache, file_stamp
from jetfleet.data import preprocessing
from jetfleet.data.class_names import read_class_names
from jetfleet.data.entry import DataEntry
from jetfleet.data.preprocessing import Stored
from jetfleet.data.recipe import FEW_CALIBRATION_SAMPLES, Packed, Recipe
from jetfleet.data.sources import Source
from jetfleet.errors import InputError
from jetfleet_agent.files import key_of
from jetfleet_agent.records.data import Detector, Normalisation, PackedData, PackedInput
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.records.notice import Notice


class PreparedData(NamedTuple):
    scoring: PackedData
    calibration: PackedData | None  # never synthetic
    notices: list[Notice]  # for every row
    calibration_notices: list[Notice]  # for the rows that were calibrated
    class_names: list[str] | None = None
    alphabetical: bool = False  # nothing but the names' order gave the labels' numbers
    undeclared: dict[str, Stored] = {}  # the inputs that may hold pixels, with no word on their values  # noqa: RUF012
    images: Stored | None = None  # the values of the first input that takes images
    spared: int = 0  # how many of the first scored samples calibration left alone, if it drew on their set

    @property
    def sha256(self) -> str:
        """Of the samples, labels and preprocessing alone, so that runs compare across models and releases."""
        return key_of(list(self.scoring.inputs.values()), self.scoring.labels, self.scoring.annotations)


class _Shared(NamedTuple):
    samples: int


class _ClassNames(NamedTuple):
    names: list[str]


def prepare_data(entry: DataEntry, inputs: list[Tensor], cache: Cache) -> PreparedData:
    """`inputs` are the model's at batch 1."""
    if entry.labels and not entry.data:
        raise InputError("there are labels but no data. Give the samples with --data.")
    try:
        if not entry.data and not entry.calib:
            return _without_data(entry, inputs, cache)
        return _with_data(preprocessing.with_preset(entry), inputs, cache)
    except OSError as error:
        raise InputError(f"{error.filename or 'preparing the data'}: {error.strerror or error}") from None


def _without_data(entry: DataEntry, inputs: list[Tensor], cache: Cache) -> PreparedData:
    def generate() -> PackedData:
        from jetfleet.data.synthetic import synthetic_data

        return synthetic_data(inputs, cache)

    data = cache.remember(PackedData, ["synthetic", inputs], generate)._replace(class_output=entry.class_output)
    message = "no data was given, so the inputs are seeded random values; add --data for accuracy and int8"
    return PreparedData(data, None, [Notice("synthetic-data", message)], [])


def _with_data(entry: DataEntry, inputs: list[Tensor], cache: Cache) -> PreparedData:
    geometries = preprocessing.geometries(entry, inputs)
    classes = _class_names(entry.classes, cache) if entry.classes else None
    recipe = Recipe(inputs, geometries, preprocessing.declares_size(entry), classes, False, entry.samples)
    scoring, calibration = _pack_both(entry, recipe, cache)
    binary = len(classes) == 2 if classes else scoring.highest_label in (0, 1)
    data = _normalised(scoring, entry, inputs)._replace(named_classes=bool(classes), binary=binary)
    if scoring.annotations:
        geometry = next(iter(geometries.values()))
        data = data._replace(detector=Detector(entry.detector, geometry.width, geometry.height))
    undeclared = {} if preprocessing.declares_values(entry) else _possible_pixels(scoring, data, geometries)
    notices = list(scoring.notices)
    if any(stored.pixels for stored in undeclared.values()):
        message = (
            "no preprocessing is declared, so 8-bit pixels were divided by 255 and nothing more; give what the model "
            "was trained with (--preprocess, or --mean and --std), or --preprocess unit if this is right"
        )
        notices.append(Notice("preprocessing-assumed", message))
    for name, column in scoring.columns.items():
        if column.stored.pixels != calibration.columns[name].stored.pixels:
            preprocessing.refuse_mixed_ranges(entry, name, data.inputs[name].normalisation)
    return PreparedData(
        scoring=data,
        calibration=_normalised(calibration, entry, inputs),
        notices=notices,
        calibration_notices=_calibration_notices(calibration, scoring, cache),
        class_names=classes or scoring.alphabetical,
        alphabetical=bool(scoring.alphabetical),
        undeclared=undeclared,
        images=next((scoring.columns[name].stored for name in geometries), None),
        spared=calibration.spared,
    )


def _class_names(path: Path, cache: Cache) -> list[str]:
    return cache.remember(_ClassNames, file_stamp(path), lambda: _ClassNames(read_class_names(path))).names


def _pack_both(entry: DataEntry, recipe: Recipe, cache: Cache) -> tuple[Packed, Packed]:
    """The samples that score and those that calibrate. Either source stands in for the other."""
    calibrating = recipe._replace(calibrating=True, limit=entry.calib_samples)
    scoring = None
    if entry.data:
        with Source(entry.data, entry.labels, cache) as source:
            scoring = _pack(source, recipe, cache)
            if entry.calib in (None, entry.data):
                return scoring, _pack(source, calibrating._replace(scored=scoring.samples), cache)
    assert entry.calib
    with Source(entry.calib, None, cache) as source:
        if scoring is None:
            scoring = _pack(source, calibrating._replace(stands_in=True), cache)
            calibrating = calibrating._replace(stands_in=True, scored=scoring.samples)
        return scoring, _pack(source, calibrating, cache)


def _pack(source: Source, recipe: Recipe, cache: Cache) -> Packed:
    def pack() -> Packed:
        from jetfleet.data.build import build

        return build(source, recipe, cache)

    return cache.remember(Packed, [source.fingerprints, recipe], pack)


def _normalised(packed: Packed, entry: DataEntry, inputs: list[Tensor]) -> PackedData:
    preprocessed = preprocessing.preprocessed_inputs(entry, inputs)
    arrays = {}
    for each in inputs:
        array, stored = packed.columns[each.name]
        if each in preprocessed:
            normalisation = preprocessing.normalisation_for(entry, each, stored)
        else:
            normalisation = Normalisation(stored.divisor, [0.0], [1.0], 1) if stored.divisor != 1 else None
        arrays[each.name] = PackedInput(array, normalisation)
    return PackedData(arrays, packed.samples, packed.labels, False, entry.class_output, packed.annotations)


def _possible_pixels(packed: Packed, data: PackedData, images: Collection[str]) -> dict[str, Stored]:
    """8-bit values, and images of other types that have not been centred."""
    return {
        name: stored
        for name, (_, stored) in packed.columns.items()
        if data.inputs[name].normalisation
        and (stored.pixels or (name in images and 0 <= stored.lowest <= stored.highest <= 255))
    }


def _calibration_notices(calibration: Packed, scoring: Packed, cache: Cache) -> list[Notice]:
    notices = []
    if calibration.samples < FEW_CALIBRATION_SAMPLES:
        message = (
            f"int8 was calibrated on only {calibration.samples} sample(s), repeated where a batch needs more; "
            "give --calib a few hundred"
        )
        notices.append(Notice("few-calibration-samples", message))
    sees_them = scoring.labels or scoring.annotations or not calibration.spared
    if sees_them and (shared := _shared_samples(calibration, scoring, cache)):
        counted = (
            ", which count in accuracy but not in drift" if calibration.spared else ", so its drift may be too low"
        )
        message = f"int8 was calibrated on {shared:,} of the scored samples{counted}; keep them apart with --calib"
        notices.append(Notice("calibrated-on-scored-data", message))
    return notices


def _shared_samples(calibration: Packed, scoring: Packed, cache: Cache) -> int:
    """By content, since calibration samples are often copied out of the scored ones."""
    pairs = [[column.array, scoring.columns[name].array] for name, column in calibration.columns.items()]

    def count() -> _Shared:
        from jetfleet.data.packing import count_shared

        return _Shared(min(count_shared(*map(cache.path, pair)) for pair in pairs))

    return cache.remember(_Shared, pairs, count).samples
