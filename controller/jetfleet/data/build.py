"""The slow half of preparing data, which a cached run skips: open the source, choose samples, pack them."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jetfleet.cache import Cache
from jetfleet.data import image_sets, layout
from jetfleet.data.annotations import read_annotations, truth_for
from jetfleet.data.array_sets import open_arrays
from jetfleet.data.dataset import Dataset
from jetfleet.data.finder import ImageFinder
from jetfleet.data.images import pack_images
from jetfleet.data.packing import copy_rows, pack_array
from jetfleet.data.preprocessing import PIXELS, Stored, shape_text
from jetfleet.data.recipe import Column, Packed, Recipe
from jetfleet.data.selection import choose, spared_by_calibration
from jetfleet.data.sources import Decoded, Source
from jetfleet.data.synthetic import add_array, is_mask
from jetfleet.errors import InputError
from jetfleet_agent.codec import encode
from jetfleet_agent.records.notice import Notice


def build(source: Source, recipe: Recipe, cache: Cache) -> Packed:
    with source.contents() as (folder, files), cache.scratch() as scratch:
        dataset = _open(source, folder, files, recipe)
        spared = spared_by_calibration(dataset, recipe)
        chosen = choose(dataset, recipe, spared)
        packed = Packed({}, len(chosen), None, None, None, list(dataset.notices), spared=spared)
        if dataset.labels and not recipe.calibrating:
            numbers = np.array(dataset.labels.numbers)[np.asarray(chosen)]
            labels = add_array(cache, numbers.astype(np.min_scalar_type(numbers.max())))
            packed = packed._replace(labels=labels, alphabetical=dataset.labels.alphabetical)
            packed = packed._replace(highest_label=max(dataset.labels.numbers))
        if dataset.images:
            return _with_images(packed, source, dataset, chosen, recipe, cache)
        for each in recipe.inputs:
            geometry = recipe.geometries.get(each.name)
            stored = pack_array(dataset.arrays[each.name], chosen, each, geometry, recipe.resizing, scratch / "new")
            packed.columns[each.name] = Column(cache.adopt(scratch / "new"), stored)
        return packed


def _open(source: Source, folder: str, files: list[str], recipe: Recipe) -> Dataset:
    if source.is_list:
        return image_sets.open_list(source.path, folder, None, recipe)
    images = [file for file in files if layout.is_image(file)]
    arrays = [file for file in files if not layout.is_image(file) and layout.is_array(file)]
    if not images and not arrays:
        problem = "is not data in a known form" if files == [str(source.path)] else "holds no images or arrays"
        raise InputError(
            f"{source.path} {problem}. Give a folder of images, a label list (.csv, .txt), "
            "an .npz, .npy or IDX file, or a zip or tar archive of those."
        )
    if images and arrays:
        raise InputError(f"{source.path} holds both images and arrays, such as {arrays[0]}. Name the one to use.")
    if arrays:
        return open_arrays(source.path, [Path(file) for file in arrays], source.labels, recipe)
    if source.labels is None:
        return image_sets.open_folder(folder, files, recipe)
    if not layout.has_suffix(source.labels, ".json"):
        return image_sets.open_list(source.labels, folder, images, recipe)
    annotations = read_annotations(source.labels)
    finder = ImageFinder(folder, images)
    found = [finder.find(each.file_name, str(source.labels)) for each in annotations.images]
    return Dataset({}, found, None, annotations, image_sets.unlisted_notices(images, found, source.labels))


def _with_images(
    packed: Packed, source: Source, dataset: Dataset, chosen: Sequence[int], recipe: Recipe, cache: Cache
) -> Packed:
    masks = [each for each in recipe.inputs if each.name not in recipe.geometries and is_mask(each)]
    taking, *others = [each for each in recipe.inputs if each not in masks] or recipe.inputs
    if others or taking.name not in recipe.geometries:
        described = ", ".join(f"{each.name} ({each.dtype} {shape_text(each.shape)})" for each in recipe.inputs)
        raise InputError(
            f"the data is images, but the model does not take one grey or colour image: it takes {described}. "
            "Save its inputs in an .npz file, each under its name."
        )
    geometry = recipe.geometries[taking.name]
    files = [dataset.images[index] for index in chosen]
    with cache.scratch() as scratch:
        if source.decoded and set(files) <= set(source.decoded.files):
            sizes = []
            rows = {file: row for row, file in enumerate(source.decoded.files)}
            copy_rows(cache.path(source.decoded.array), [rows[file] for file in files], scratch / "new")
        else:
            sizes = pack_images(files, geometry, len(taking.shape) - 1, scratch / "new")
        source.decoded = Decoded(files, cache.adopt(scratch / "new"))
    columns = {taking.name: Column(source.decoded.array, PIXELS)}
    for mask in masks:
        ones = np.ones((len(chosen), *(1 for _ in mask.shape[1:])), np.uint8)
        columns[mask.name] = Column(add_array(cache, ones), Stored(pixels=False, divisor=1.0, lowest=1.0, highest=1.0))
    packed = packed._replace(columns=columns)
    if dataset.annotations and not recipe.calibrating:
        truth = truth_for(dataset.annotations, chosen, sizes, geometry, recipe.classes)
        packed = packed._replace(annotations=cache.add_bytes(json.dumps(encode(truth)).encode()))
    stretched = sum(size != (geometry.width, geometry.height) for size in sizes)
    if stretched and not recipe.resizing and (packed.labels or packed.annotations):
        message = (
            f"{stretched:,} image(s) were stretched to {geometry.height}x{geometry.width}, since no resizing is "
            "declared; give --resize, or --preprocess imagenet for the usual centre crop"
        )
        packed.notices.append(Notice("resize-assumed", message))
    return packed
