"""A model with its data and reference outputs, and the graph that each case needs."""

from collections.abc import Callable
from typing import Any

from jetfleet.cache import Cache
from jetfleet.errors import CtlError
from jetfleet.models.entry import ModelEntry
from jetfleet.models.formats import open_source
from jetfleet.models.legacy.source import open_legacy
from jetfleet.models.network import Attempt, HostRun, Network
from jetfleet.models.published import prepare_as_published
from jetfleet.models.shapes import resolve_shapes
from jetfleet.models.source import add_user_file, naming
from jetfleet.models.support import Reader
from jetfleet_agent.records.data import Reference
from jetfleet_agent.records.model import Graph, Tensor, TorchModel
from jetfleet_agent.records.notice import Notice

NEEDS_CALIBRATION_DATA = "int8 needs calibration data; add --calib or --data"


class _Obstacle(CtlError):
    pass


def prepare_model(entry: ModelEntry, cache: Cache) -> "PreparedModel":
    return PreparedModel(entry, cache)


class PreparedModel:
    """Nothing changes after construction and the cache computes each thing once, so threads may share one."""

    def __init__(self, entry: ModelEntry, cache: Cache) -> None:
        self._cache = cache
        self._source = open_legacy(entry, cache) or open_source(entry, cache)
        self._plugins = [add_user_file(cache, path) for path in entry.plugins]
        network = self._source.network
        with naming(entry.path):
            self._inputs = resolve_shapes(network.inputs, entry.shape)
        self.name = entry.display_name
        self.sha256 = self._source.sha256
        self.tensorflow = self._source.tensorflow
        self.format = network.graph.format
        self.precision = network.precision
        self.default_batch = next((sizes[0] for sizes in entry.shape.values()), network.fixed_batch or 1)
        self.entry, self.data = prepare_as_published(entry, self._source.data_defaults, self._inputs, cache)
        with naming(entry.path):
            self._host_run = cache.remember(HostRun, [network, self._inputs, self.data], self._run_on_host)
        self.reference = self._host_run.reference

    @property
    def torch(self) -> TorchModel | None:
        model = self._source.for_torch()
        return None if isinstance(model, str) else model

    @property
    def notices(self) -> list[Notice]:
        if self._host_run.problem:
            return [Notice("no-reference", f"outputs are not checked: on the host, {self._host_run.problem}")]
        if self.precision != "fp32":
            message = f"the model is already {self.precision}, so drift is from its own outputs on the host, not fp32's"
            return [Notice("reduced-reference", message)]
        return []

    def reference_for(self, precision: str) -> Reference | None:
        """A calibrated case is held against the samples that did not calibrate it."""
        if self.reference and self.data.spared and precision == "int8" != self.precision:
            return self.reference._replace(samples=min(self.reference.samples, self.data.spared))
        return self.reference

    def inputs(self, batch: int) -> list[Tensor]:
        return [each._replace(shape=[batch, *each.shape[1:]]) for each in self._inputs]

    def obstacle(self, form: str, batch: int, runtime: str, version: str) -> str | None:
        """Why the model cannot run so. It may adapt the graph to the runtime or the batch, but calibrates nothing."""
        try:
            self._before_conversion(form, batch, runtime, version)
        except _Obstacle as obstacle:
            return str(obstacle)
        return None

    def graph(self, form: str, batch: int, runtime: str, version: str) -> Graph:
        """Raises CtlError where there is an obstacle, or the conversion fails."""
        network = self._before_conversion(form, batch, runtime, version)
        if form != "fp32" and self.precision == "fp32":
            try:
                network = self._half(network) if form == "fp16" else self._quantised(network, form)
            except CtlError:
                raise
            except Exception as error:  # onnxruntime's converters raise anything, and only this form is lost
                problem = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
                raise CtlError(f"converting it on the host failed: {problem}. Export it in that precision.") from error
        return network.graph._replace(plugins=self._plugins)

    def _before_conversion(self, form: str, batch: int, runtime: str, version: str) -> Network:
        if runtime == "torch":
            if isinstance(reason := self._source.for_torch(), str):
                raise _Obstacle(reason)
            return self._source.network
        if runtime in ("tensorflow", "tf-trt"):
            return self._frozen(runtime, batch)
        if self.format != "onnx":
            return self._source.network
        self._check_form(form)
        network = self._source.readable_by(Reader(runtime, version), bool(self._plugins))
        if isinstance(network, str):
            raise _Obstacle(network)
        return network if batch == (network.fixed_batch or 1) else self._for_any_batch(network)

    def _frozen(self, runtime: str, batch: int) -> Network:
        network = self._source.network
        if self.tensorflow is None:
            raise _Obstacle(f"the {runtime} runtime needs a TensorFlow or Keras model")
        if network.fixed_batch not in (None, batch):
            raise _Obstacle(f"the model was saved for batch {network.fixed_batch}; save it with an open batch size")
        return network._replace(graph=Graph(self.tensorflow.frozen, {}, network.graph.outputs, format="tensorflow"))

    def _check_form(self, form: str) -> None:
        precision = form.partition("-")[0]
        if precision in ("fp32", self.precision):
            return
        if self.precision != "fp32":
            raise _Obstacle(f"the model is already {self.precision}; give the fp32 model for {precision}")
        if precision == "int8" and self.data.calibration is None:
            raise _Obstacle(NEEDS_CALIBRATION_DATA)
        if precision == "int8" and self._host_run.problem:
            raise _Obstacle(f"int8 is calibrated on the host, where {self._host_run.problem}; export it with Q/DQ")
        if foreign := self._source.network.foreign_operators:
            raise _Obstacle(f"the types that {foreign[0]} takes are unknown; export the model in fp16")

    def _run_on_host(self) -> HostRun:
        if self.format != "onnx":
            return HostRun(None, "nothing can run Caffe or UFF")
        from jetfleet.models.reference import compute_reference

        return compute_reference(self._source.network, self._inputs, self.entry, self.data, self._cache)

    def _for_any_batch(self, network: Network) -> Network:
        def rewrite() -> Attempt:
            from jetfleet.models.batching import for_any_batch

            return for_any_batch(network, self._inputs, self.data.scoring, self._cache)

        return self._derived(["any batch", network, self._inputs, self.data.scoring], rewrite)

    def _half(self, network: Network) -> Network:
        def convert() -> Attempt:
            from jetfleet.models.half import to_half

            return to_half(network, self._cache)

        return self._derived(["fp16", network], convert)

    def _quantised(self, network: Network, form: str) -> Network:
        def convert() -> Attempt:
            from jetfleet.models.quantise import quantise

            assert self.data.calibration
            return quantise(network, form, self._inputs, self.data.calibration, self._cache)

        return self._derived([form, network, self._inputs, self.data.calibration], convert)

    def _derived(self, key: Any, derive: Callable[[], Attempt]) -> Network:
        attempt = self._cache.remember(Attempt, key, derive)
        if attempt.network is None:
            raise _Obstacle(attempt.problem)
        return attempt.network
