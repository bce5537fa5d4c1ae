from typing import Dict, List, NamedTuple, Optional

from jetfleet_agent.records.blob import Blob
from jetfleet_agent.records.notice import Notice


class Normalisation(NamedTuple):
    """(stored / divisor - mean) / std in float32, with one mean and std for all channels or one for each."""

    divisor: float
    mean: List[float]
    std: List[float]
    channel_axis: int  # counting the samples' axis


class PackedInput(NamedTuple):
    array: Blob  # an .npy file, samples first, in its smallest exact form: grey images hold one channel
    normalisation: Optional[Normalisation]


class Detector(NamedTuple):
    """How to read a detector's outputs."""

    layout: Optional[str]  # "detr", "rt-detr", "boxes" or "yolo"; None to go by their names and shapes
    width: int  # of the model's input
    height: int


class PackedData(NamedTuple):
    inputs: Dict[str, PackedInput]
    samples: int
    labels: Optional[Blob]  # an .npy file of class numbers
    synthetic: bool  # seeded values, since the user gave no data
    class_output: Optional[str] = None  # the output that holds the class scores, where the user named it
    annotations: Optional[Blob] = None  # COCO's, which only the host reads
    detector: Optional[Detector] = None  # given with annotations
    predictions: int = 0  # how many of the first sample's best classes or boxes to send back
    named_classes: bool = False  # the model's classes have names, so it is a classifier even without labels
    binary: bool = False  # two classes are named, or else the labels are 0 and 1: one score may then classify


class Reference(NamedTuple):
    """The fp32 model's outputs on the first samples of the data, computed on the host."""

    outputs: Blob  # an .npz: for each output name, samples first; or under "name/index" where the size varies
    samples: int
    ranked: List[str] = []  # outputs that come from TopK or NMS, whose order rounding may change  # noqa: RUF012


class Accuracy(NamedTuple):
    """Shares from 0 to 1."""

    top1: Optional[float]
    top5: Optional[float]  # None for five classes or fewer
    samples: int
    map: Optional[float] = None  # COCO's mean average precision, over IoU 0.5 to 0.95
    map50: Optional[float] = None


class Drift(NamedTuple):
    relative_error: float  # ‖output - reference‖ / ‖reference‖, of the output where it is largest
    max_abs_error: float
    top1_agreement: Optional[float]
    samples: int


class Prediction(NamedTuple):
    label: int
    score: Optional[float]  # from 0 to 1; None where the model gives only a class number or whole-number scores
    box: Optional[List[float]] = None  # left, top, right and bottom, in shares of the model's input


class Score(NamedTuple):
    accuracy: Optional[Accuracy]
    drift: Optional[Drift]
    seconds: float
    missing: Dict[str, str]  # why "accuracy" or "drift" is None
    notices: List[Notice] = []  # noqa: RUF012
    detections: Optional[Blob] = None  # in the board's store; the host turns them into `accuracy`
    predictions: List[Prediction] = []  # best first  # noqa: RUF012
