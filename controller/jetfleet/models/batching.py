"""Running a model at another batch size than the one it was exported with, where that can be shown to be right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper
from onnx.shape_inference import infer_shapes

from jetfleet.cache import Cache
from jetfleet.models.host import SAME_WITHIN, BeyondHost, HostFailure, HostSession, batch_of, relative_error
from jetfleet.models.network import Attempt, Network
from jetfleet.models.npz import Arrays
from jetfleet.models.storage import load_model, store_model
from jetfleet_agent.metrics.batch import samples_first
from jetfleet_agent.records.data import PackedData
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.samples import Samples

_FIX = "export it with a dynamic batch"


def for_any_batch(network: Network, inputs: list[Tensor], data: PackedData, cache: Cache) -> Attempt:
    """The graph itself if it takes any batch, or else a rewritten one that gives every sample the same outputs."""
    native = network.fixed_batch
    try:
        trial = _Trial(network, inputs, Samples(cache, data), cache)
    except BeyondHost as reason:
        if native is None:
            return Attempt(network)
        return Attempt(None, f"the model's batch is fixed at {native} and cannot be freed, since {reason}; {_FIX}")
    if native is None and not trial.problem_with(network):
        return Attempt(network)

    model = load_model(network, cache, lambda model: infer_shapes(with_batch(model, native or 1), data_prop=True))
    _free_reshapes(model, native or 1)
    freed = store_model(with_batch(model, None), cache)
    problem = trial.problem_with(freed)
    if not problem and network.ragged_outputs:
        problem = f"output '{network.ragged_outputs[0]}' cannot be checked sample by sample"
    if problem:
        return Attempt(None, f"the model is fixed at batch {native or 1}: at another, {problem}; {_FIX}")
    return Attempt(freed)


class _Trial:
    """What the model gives at its own batch size, to hold against two others."""

    def __init__(self, network: Network, inputs: list[Tensor], samples: Samples, cache: Cache) -> None:
        self._inputs, self._samples, self._cache = inputs, samples, cache
        self._original, self._native = network, network.fixed_batch or 1
        self._batches = [size for size in (2, 3, 1) if size != self._native][:2]
        session = HostSession(network, cache)
        self._runs = [self._run(session, start, self._native) for start in range(0, max(self._batches), self._native)]

    def problem_with(self, network: Network) -> str | None:
        try:
            session = HostSession(network, self._cache)
            results = {batch: self._run(session, 0, batch) for batch in self._batches}
        except HostFailure:
            return "its shapes do not fit together"
        for name in network.graph.outputs:
            if name in network.ragged_outputs:
                continue
            expected = [run[name] for run in self._runs]
            if all(values.shape == (self._native, *expected[0].shape[1:]) for values in expected):
                rows = np.concatenate(expected)
                errors = [_error(outputs[name], rows[:batch]) for batch, outputs in results.items()]
                if max(errors) > SAME_WITHIN[network.precision]:
                    return f"output '{name}' changes"
            elif network is not self._original:
                return f"output '{name}' cannot be checked sample by sample"
        return None

    def _run(self, session: HostSession, start: int, batch: int) -> Arrays:
        return session.run(batch_of(self._samples, self._inputs, start, batch))


def _error(values: NDArray[Any], rows: NDArray[Any]) -> float:
    found = samples_first(values, rows[:1].shape, len(rows))
    return np.inf if found is None else relative_error(found[:, 0], rows)


def with_batch(model: ModelProto, batch: int | None) -> ModelProto:
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        for first in value.type.tensor_type.shape.dim[:1]:
            if batch is None:
                first.dim_param = "batch"
            elif value in model.graph.input:
                first.dim_value = batch
    return model


def _free_reshapes(model: ModelProto, batch: int) -> None:
    """Exporters write the batch into the constant targets of Reshape: let those follow the input instead."""
    graph = model.graph
    constants: dict[str, TensorProto] = {each.name: each for each in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if _is_tensor_constant(node)}
    shapes = {
        value.name: [each.dim_value for each in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    for node in graph.node:
        if node.op_type != "Reshape" or node.input[0] in constants or node.input[-1] not in constants:
            continue
        target = numpy_helper.to_array(constants[node.input[1]]).tolist()
        result = shapes.get(node.output[0]) or target
        if not target or target[0] <= 0 or target[0] % batch:
            continue
        if min(result) > 0:
            target = [-1, *result[1:]]
        elif target[0] == batch:
            target[0] = 0  # copies the input's first dimension
            del node.attribute[:]  # allowzero
        node.input[1] = f"{node.output[0]}/shape_for_any_batch"
        graph.initializer.append(numpy_helper.from_array(np.array(target, np.int64), node.input[1]))


def _is_tensor_constant(node: NodeProto) -> bool:
    return node.op_type == "Constant" and node.attribute[0].name == "value"
