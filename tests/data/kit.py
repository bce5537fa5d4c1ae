"""Making small data sets, and reading them back as a model would be fed."""

import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from jetfleet.data.entry import DataEntry
from jetfleet.data.prepare import prepare_data
from jetfleet.data.selection import shuffled
from jetfleet.errors import InputError
from jetfleet.schema import validate
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.runtimes.lane import CallLane
from jetfleet_agent.samples import Samples

GREY = [Tensor("image", "float32", [1, 1, 4, 4])]
COLOUR = [Tensor("image", "float32", [1, 3, 4, 4])]


def noise(*shape, seed=0):
    return np.random.RandomState(seed).randint(0, 256, shape, dtype=np.uint8)


def shaded(shades):
    """4x4 grey images, each known by its one shade."""
    return np.array(shades, np.uint8)[:, None, None].repeat(4, 1).repeat(4, 2)


def as_saved(packed):
    """Undoes the drawing of up to 1,000 samples."""
    return packed[np.argsort(shuffled(len(packed)))]


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def lanes_for(inputs, batch, model, count=1):
    """`model` takes the input arrays by name and returns the outputs by name."""

    def lane():
        buffers = {each.name: np.empty([batch, *each.shape[1:]], each.dtype) for each in inputs}
        return CallLane(buffers, lambda: model(**buffers))

    return [lane() for _ in range(count)]


class Kit:
    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache

    def path(self, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name, content):
        content = content.encode() if isinstance(content, str) else content
        self.path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)

    def images(self, shades):
        for name, shade in shades.items():
            Image.new("L", (4, 4), shade).save(self.path(name), "PNG")

    def entry(self, **keys):
        return validate(DataEntry, keys, self.folder, lambda location: str(location[0]))

    def prepare(self, inputs=GREY, **keys):
        return prepare_data(self.entry(**keys), inputs, self.cache)

    def refusal(self, inputs=GREY, **keys):
        with pytest.raises(InputError) as caught:
            self.prepare(inputs, **keys)
        return str(caught.value).replace(f"{self.folder}/", "")

    def fed(self, packed, inputs=GREY):
        """Every sample, by input name."""
        buffers = {each.name: np.empty([packed.samples, *each.shape[1:]], each.dtype) for each in inputs}
        Samples(self.cache, packed).fill(0, buffers)
        return buffers

    def values(self, inputs=GREY, **keys):
        """In the order in which they were saved."""
        (only,) = self.fed(self.prepare(inputs, **keys).scoring, inputs).values()
        return as_saved(only)

    def stored(self, blob):
        return np.load(self.cache.path(blob))

    def shades(self, packed):
        return [round(value * 255) for value in self.fed(packed)["image"][:, 0, 0, 0].tolist()]

    def labelled(self, **keys):
        """Each scored sample's label, by its shade."""
        scoring = self.prepare(**keys).scoring
        shades = self.shades(scoring)
        assert len(set(shades)) == len(shades)
        labels = self.stored(scoring.labels).tolist() if scoring.labels else [None] * len(shades)
        return dict(zip(shades, labels, strict=True))


def codes(notices):
    return [notice.code for notice in notices]
