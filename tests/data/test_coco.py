"""Made-up detections, put out in each detector's layout, must score as pycocotools scores them directly."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import batched_nms

from jetfleet.data.annotations import Box, Truth
from jetfleet.data.coco import category_ids, mean_average_precision
from jetfleet.data.review import review
from jetfleet.errors import InputError
from jetfleet_agent.metrics.detections import KEPT, MAX_OVERLAP, read_detections, suppress_overlaps
from jetfleet_agent.records.data import Detector
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.scoring import score
from tests.data.kit import lanes_for

SIDE = 60
INPUTS = [Tensor("image", "float32", [1, 3, SIDE, SIDE])]
SIZES = [(120, 80), (80, 120), (240, 240), (300, 100), (60, 60)]
CATEGORIES = {1: "person", 3: "car", 7: "train"}
IDS = list(CATEGORIES)


@pytest.fixture
def scene(kit):
    """Writes the images and annotations, and gives each image's detections: corners, score and category."""
    generator = np.random.RandomState(0)
    images, annotations, detections = [], [], []
    for index, size in enumerate(SIZES):
        Image.new("L", size, index).save(kit.path(f"d/{index}.png"))
        images.append({"id": 90 - index, "file_name": f"{index}.png", "width": size[0], "height": size[1]})
        rows = []
        for place, category in enumerate(IDS * 2):
            corners = np.array([place / 7 + 0.03, 0.2, place / 7 + 0.15, 0.7]) * (size * 2)
            box = [*corners[:2], *(corners[2:] - corners[:2])]
            annotations.append(
                {"id": len(annotations) + 1, "image_id": 90 - index, "category_id": category, "bbox": box}
                | {"area": box[2] * box[3], "iscrowd": int((index, place) == (1, 1))}
            )
            guessed = category if generator.rand() < 0.8 else IDS[0]
            rows.append(
                [*corners + generator.uniform(-0.025, 0.025, 4) * (size * 2), generator.uniform(0.3, 0.9), guessed]
            )
        detections.append(np.array(rows))
    categories = [{"id": number, "name": name, "supercategory": "thing"} for number, name in CATEGORIES.items()]
    kit.write(
        "a.json", json.dumps({"info": {}, "images": images, "annotations": annotations, "categories": categories})
    )
    return detections


def by_pycocotools(kit, scene):
    known = COCO(kit.path("a.json"))
    results = [
        {"image_id": 90 - index, "category_id": int(row[5]), "bbox": [*row[:2], *row[2:4] - row[:2]], "score": row[4]}
        for index, rows in enumerate(scene)
        for row in rows
    ]
    evaluation = COCOeval(known, known.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert 0.2 < evaluation.stats[0] < evaluation.stats[1] < 0.95
    return pytest.approx(tuple(evaluation.stats[:2]))


def centred(corners):
    return np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])


def by_class(scores, labels, classes):
    return np.eye(classes)[labels] * scores[:, None]


def detr(boxes, scores, ids, places):
    shares = np.column_stack([by_class(scores, ids, 8), 1 - scores])
    empty = np.tile(np.eye(9)[-1], (len(boxes), 1))
    logits = np.log(np.vstack([shares, empty]) + 1e-30)
    return {"logits": logits, "pred_boxes": np.vstack([centred(boxes) / SIDE] * 2)}


def rt_detr(boxes, scores, ids, places):
    shares = by_class(scores, places, 3)
    return {
        "logits": np.where(shares, np.log((shares + 1e-30) / (1 - shares)), -200),
        "pred_boxes": centred(boxes) / SIDE,
    }


def yolo_8(boxes, scores, ids, places):
    cells = np.hstack([centred(boxes), by_class(scores, places, 3)])
    return {"output0": np.vstack([cells, cells * [1, 1, 1, 1, 0.9, 0.9, 0.9]]).T}


def yolo_5(boxes, scores, ids, places):
    cells = np.column_stack([centred(boxes), np.sqrt(scores), by_class(np.sqrt(scores), places, 3)])
    return {"output0": np.vstack([cells, cells])}


def six_columns(boxes, scores, ids, places):
    return {"output0": np.column_stack([boxes, scores, places])}


def named_by_id(boxes, scores, ids, places):
    return {"boxes": boxes, "labels": ids, "scores": scores}


def efficient_nms(boxes, scores, ids, places):
    stale = {"det_boxes": boxes[::-1], "det_scores": scores, "det_classes": places}
    real = {"det_boxes": boxes, "det_scores": scores, "det_classes": places}
    return {"num_dets": np.array([len(boxes)])} | {name: np.concatenate([real[name], stale[name]]) for name in real}


def detector(scene, layout, letterbox=False):
    def one(index):
        rows, size = scene[index], np.array(SIZES[index] * 2)
        factor = SIDE / (size.max() if letterbox else size)
        boxes = rows[:, :4] * factor + (SIDE - size * factor) / 2
        ids = rows[:, 5].astype(int)
        return layout(boxes, rows[:, 4], ids, np.searchsorted(IDS, ids))

    def model(image):
        outputs = [one(round(each[0, SIDE // 2, SIDE // 2] * 255)) for each in image]
        return {name: np.stack([each[name] for each in outputs]) for name in outputs[0]}

    return model


def measured(kit, model, batch=2, **keys):
    keys |= {"data": "d", "labels": "a.json"}
    prepared = kit.prepare(INPUTS, **keys)
    review(kit.entry(**keys), prepared, INPUTS, kit.cache, lambda inputs: model(**inputs))
    result = score(lanes_for(INPUTS, batch, model), kit.cache, prepared.scoring, None, "fp32")
    accuracy = mean_average_precision(kit.cache, prepared.scoring, result.detections)
    assert accuracy.samples == len(SIZES)
    return accuracy.map, accuracy.map50


@pytest.mark.parametrize("letterbox", [False, True])
@pytest.mark.parametrize("layout", [detr, rt_detr, yolo_8, yolo_5, six_columns, named_by_id, efficient_nms])
def test_map_equals_pycocotools(kit, scene, layout, letterbox):
    keys = {"letterbox": letterbox} | ({"detector": "rt-detr"} if layout is rt_detr else {})
    assert measured(kit, detector(scene, layout, letterbox), **keys) == by_pycocotools(kit, scene)


def test_class_names_match_classes_with_categories(kit, scene):
    model = detector(scene, lambda boxes, scores, ids, places: yolo_8(boxes, scores, ids, 2 - places))
    kit.write("classes.txt", "Train\nCar\nPerson\n")
    assert measured(kit, model, classes="classes.txt") == by_pycocotools(kit, scene)
    kit.write("classes.txt", "Things\nTrain\nCar\nPerson\n")
    with pytest.raises(InputError, match="has 4 names, but the model has 3"):
        measured(kit, model, classes="classes.txt")


def test_numbers_written_as_text_are_numbers(kit, scene):
    expected = by_pycocotools(kit, scene)
    kit.write("a.json", json.dumps(json.loads(kit.path("a.json").read_text(), parse_int=str, parse_float=str)))
    assert measured(kit, detector(scene, detr)) == expected


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        (rt_detr, "Add --detector rt-detr"),
        (lambda boxes, *rest: named_by_id(boxes / SIDE, *rest), "boxes are not in pixels"),
        (lambda boxes, *_: {"a": boxes, "b": boxes}, "not in a known detector's layout"),
    ],
)
def test_outputs_that_would_be_misread_are_refused(kit, scene, layout, words):
    with pytest.raises(InputError, match=words):
        measured(kit, detector(scene, layout))


def test_an_image_of_another_size_than_was_annotated_is_refused(kit, scene):
    Image.new("L", (80, 120)).save(kit.path("d/0.png"))
    assert "0.png is 80x120 pixels when upright" in kit.refusal(INPUTS, data="d", labels="a.json")


def test_a_damaged_annotation_is_named(kit, scene):
    kit.write("a.json", kit.path("a.json").read_text().replace('"bbox"', '"box"', 1))
    assert kit.refusal(INPUTS, data="d", labels="a.json").startswith("a.json, annotations.0.bbox: ")


def test_suppression_equals_torchvision():
    generator = np.random.RandomState(0)
    corners = generator.uniform(0, 10, (400, 2))
    boxes, labels = np.hstack([corners, corners + generator.uniform(15, 25, (400, 2))]), generator.randint(0, 3, 400)
    expected = batched_nms(torch.tensor(boxes), -torch.arange(400.0).double(), torch.tensor(labels), MAX_OVERLAP)
    assert suppress_overlaps(boxes, labels) == expected[:KEPT].tolist()


def test_a_name_spelt_another_way_keeps_its_place_among_many_that_agree():
    def ids(own, names):
        boxes = [Box(0, 2 * place + 1, [0, 0, 1, 1], 1, 0) for place in range(len(own))]
        truth = Truth(
            boxes, {str(box.category_id): name for box, name in zip(boxes, own, strict=True)}, [], None, names
        )
        return list(category_ids(truth, len(names), []).values())

    assert ids([*"abcdefghi", "couch"], [*"abcdefghi", "sofa"]) == list(range(1, 20, 2))
    for own, names in [("abcdefghi", "bacdefghi"), ("ab", "ab")]:
        with pytest.raises(InputError, match="category 'couch' is not among the class names"):
            ids([*own, "couch"], [*names, "sofa"])


def test_classes_in_another_order_than_the_categories_are_refused(kit, scene):
    model = detector(scene, lambda boxes, scores, ids, places: yolo_8(boxes, scores, ids, (places + 1) % 3))
    with pytest.raises(InputError, match="it takes 'person' for 'car'"):
        measured(kit, model)


@pytest.mark.parametrize(
    "arrays",
    [
        {"rows": np.zeros((10_000, 7), np.float32), "classes": 3},
        {"rows": np.full((1, 7), len(SIZES), np.float32), "classes": 3},
        {"rows": np.zeros(7, np.float32), "classes": 3},
        {"classes": 3},
    ],
)
def test_damaged_or_swollen_detections_give_no_figure(kit, scene, arrays):
    data = kit.prepare(INPUTS, data="d", labels="a.json").scoring
    np.savez_compressed(kit.path("found.npz"), **arrays)
    with pytest.raises(ValueError, match="the board's detections are damaged"):
        mean_average_precision(kit.cache, data, kit.cache.add_file(kit.path("found.npz")))


def test_a_one_class_yolov5_reads_the_same_in_fp16():
    centres = np.mgrid[4:64:8, 4:64:8].reshape(2, -1).T
    table = np.column_stack([centres, np.tile([6, 6, 0, 0.99998], (64, 1))])
    table[9, 4] = 0.75
    for precision in (np.float32, np.float16):
        (row,) = read_detections({"output0": table.astype(precision)}, Detector(None, 64, 64)).best()
        assert row == pytest.approx([9 / 64, 9 / 64, 15 / 64, 15 / 64, 0.75, 0], abs=1e-4)
