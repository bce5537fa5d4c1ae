"""The outputs that every case is compared with."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jetfleet.cache import Cache
from jetfleet.data.entry import DataEntry
from jetfleet.data.prepare import PreparedData
from jetfleet.data.preprocessing import shape_text
from jetfleet.data.recipe import MAX_DRIFT_SAMPLES
from jetfleet.data.review import review
from jetfleet.errors import InputError
from jetfleet.models.host import BeyondHost, HostFailure, HostSession, batch_of
from jetfleet.models.network import HostRun, Network
from jetfleet.models.npz import Arrays, add_arrays
from jetfleet_agent.records.data import PackedData, Reference
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.samples import Samples

MIN_SAMPLES = 16
MAX_OUTPUT_BYTES = 16 << 20  # a board holds them all in memory
# Model size times samples. It stands in for the time taken, which would give other samples on each run.
_WORK_BYTES = 3 << 30


def compute_reference(
    network: Network, inputs: list[Tensor], entry: DataEntry, prepared: PreparedData, cache: Cache
) -> HostRun:
    """This is also where a damaged graph, an impossible shape or data that does not suit the model shows."""
    try:
        session = HostSession(network, cache)
    except BeyondHost as reason:
        return HostRun(None, str(reason))
    except HostFailure as failure:
        raise InputError(f"not a valid ONNX graph: {failure}. Export it again.") from None

    data, batch = prepared.scoring, network.fixed_batch or 1
    batched = [each._replace(shape=[batch, *each.shape[1:]]) for each in inputs]
    review(entry, prepared, batched, cache, lambda arrays: _run(session, arrays, data))

    samples = Samples(cache, data)
    count = min(samples.count, MAX_DRIFT_SAMPLES, max(MIN_SAMPLES, _WORK_BYTES // network.size_bytes))
    batches: dict[str, list[NDArray[Any]]] = defaultdict(list)
    done = held_bytes = 0
    while done < count and held_bytes < MAX_OUTPUT_BYTES:
        for name, values in _run(session, batch_of(samples, inputs, done, batch), data).items():
            batches[name].append(values)
            held_bytes += values.nbytes
        done = min(done + batch, count)

    arrays: Arrays = {}
    for name, results in batches.items():
        shapes = {values.shape for values in results}
        if name not in network.ragged_outputs and shapes == {(batch, *results[0].shape[1:])}:
            arrays[name] = np.concatenate(results)[:done]
        elif batch == 1:
            arrays.update((f"{name}/{index}", values) for index, values in enumerate(results))
    return HostRun(Reference(add_arrays(cache, arrays), done, network.ranked_outputs))


def _run(session: HostSession, inputs: Arrays, data: PackedData) -> Arrays:
    try:
        return session.run(inputs)
    except HostFailure as failure:
        shapes = ", ".join(f"{name}={shape_text(values.shape)}" for name, values in inputs.items())
        advice = "give --data if random values do not suit it" if data.synthetic else "that the data suits this model"
        raise InputError(f"it does not run on {shapes}: {failure}. Check --shape, and {advice}.") from None
