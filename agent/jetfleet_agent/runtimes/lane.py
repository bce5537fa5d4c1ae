"""What timing and scoring need from a runtime."""

import abc
from typing import Any, Callable, Dict

from jetfleet_agent.samples import Samples


class Lane(abc.ABC):
    """The buffers of one batch in flight. A GPU has several, so that one is filled while the other computes."""

    inputs: Dict[str, Any]  # numpy arrays in the runtime's own types, allocated once

    def load(self, samples: Samples, start: int) -> None:
        """Put a batch into the inputs."""
        samples.fill(start, self.inputs)

    @abc.abstractmethod
    def submit(self) -> None:
        """Start copying in, computing and copying out. Leave the buffers alone until `wait` returns."""

    @abc.abstractmethod
    def wait(self) -> None:
        """Block until the submitted batch is back in host memory."""

    @abc.abstractmethod
    def outputs(self) -> Dict[str, Any]:
        """The last batch's numpy arrays by output name. The next `submit` may overwrite them."""

    def collect(self) -> Dict[str, Any]:
        """Wait for the outputs and copy them, which frees the lane. A Nano also reads pinned memory slowly."""
        self.wait()
        return {name: values.copy() for name, values in self.outputs().items()}


class CallLane(Lane):
    """For a runtime whose one call does all the work before it returns."""

    def __init__(self, inputs: Dict[str, Any], compute: Callable[[], Dict[str, Any]]) -> None:
        self.inputs = inputs
        self._compute = compute
        self._outputs: Dict[str, Any] = {}

    def submit(self) -> None:
        self._outputs = self._compute()

    def wait(self) -> None:
        pass

    def outputs(self) -> Dict[str, Any]:
        return self._outputs
