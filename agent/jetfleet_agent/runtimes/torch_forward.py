"""Calling a user's module on a lane's inputs."""

from typing import Any, Dict, List, Optional

import torch

from jetfleet_agent.errors import AgentError
from jetfleet_agent.torch_source import flatten_outputs


class Forward:
    """Floats go in and come out 32 bits wide, as with an fp16 engine. The GPU converts them far faster than numpy.

    A module that writes into its inputs, as `x /= 255` does, gets copies: else it would soon be timed on zeros.
    """

    def __init__(self, module: Any, floats: Any, output_names: List[str]) -> None:
        self.module = module
        self._floats, self._names = floats, output_names
        self._writes: Optional[bool] = None

    def __call__(self, inputs: List[Any]) -> Dict[str, Any]:
        copy = self._writes is not False
        given = [each.to(self._floats if each.is_floating_point() else each.dtype, copy=copy) for each in inputs]
        results = flatten_outputs(self.module(*given))
        if self._writes is None:
            self._writes = not all(torch.equal(used, kept.to(used.dtype)) for used, kept in zip(given, inputs))
        if len(results) != len(self._names):
            raise AgentError(
                f"the torch module gives {len(results)} outputs, but the ONNX model has {len(self._names)}"
            )
        return {name: each.float() if each.dtype == torch.float16 else each for name, each in zip(self._names, results)}
