"""What is asked of packing and what it gives. Mean and std are no part of it, so changing them decodes nothing."""

from typing import NamedTuple

from jetfleet.data.geometry import Geometry
from jetfleet.data.preprocessing import Stored
from jetfleet_agent.records.blob import Blob
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.records.notice import Notice

FEW_CALIBRATION_SAMPLES = 100
MAX_DRIFT_SAMPLES = 1000  # the first so many scored samples have a reference: fewer, the larger the model


class Recipe(NamedTuple):
    inputs: list[Tensor]
    geometries: dict[str, Geometry]  # of the inputs that take images
    resizing: bool  # whether the user said how to bring images to size
    classes: list[str] | None
    calibrating: bool
    limit: int | None
    scored: int = 0  # how many samples of the same source are scored, for calibration to stay clear of
    stands_in: bool = False  # there is no other data, so the calibration source is scored too


class Column(NamedTuple):
    array: Blob
    stored: Stored


class Packed(NamedTuple):
    columns: dict[str, Column]
    samples: int
    labels: Blob | None
    annotations: Blob | None
    alphabetical: list[str] | None  # the class names, if nothing but their order gave the labels' numbers
    notices: list[Notice]
    highest_label: int | None = None  # in the whole data set
    spared: int = 0  # how many of the first scored samples calibration left alone, if it drew on their set
