"""What a TensorRT engine turned out to be, from the inspector's JSON and from the build's log."""

import json
import re
from typing import Any, Dict, List, NamedTuple, Optional, Set

from jetfleet_agent.errors import Unsupported
from jetfleet_agent.records.execution import Engine, LayerTime
from jetfleet_agent.records.job import CaseSpec
from jetfleet_agent.runtimes.engine_cache import BuildLog
from jetfleet_agent.runtimes.runtime import shares

UNKNOWN = "unknown"
HIDDEN = "hidden"  # by an open dimension, for a layer without weights
_TYPES = {"int8": r"\bint8", "fp8": "fp8", "bf16": "bf16|bfloat16", "fp16": "fp16|half", "fp32": r"fp32|\bfloat\b"}
_NO_ARITHMETIC = {"reformat", "noop", "constant", "shuffle", "shape_call", "signal", "wait", "finishnvmregion"}
_COMPILED_BLOCKS = {"myelin", "foreignnode"}  # only the types at their edges show
_ADVICE = {
    "Plugin not found|No importer registered|getPluginCreator|creator && ": (
        "It lacks that operator: export the model at a lower opset, or give its library with --plugins."
    ),
    "out ?of ?memory": "Try a smaller --batch or --workspace.",
    "insufficient workspace|Could not find any implementation": "A larger --workspace may help.",
}


class EngineLayer(NamedTuple):
    name: str
    kind: str
    precision: Optional[str]  # None for one that only moves data or handles whole numbers


def read_inspection(inspection: Optional[str]) -> List[EngineLayer]:
    """Empty unless it describes the layers in detail."""
    try:
        layers = json.loads(inspection or "{}", strict=False).get("Layers", [])
    except ValueError:  # it does not escape names
        return []
    described = [layer for layer in layers if isinstance(layer, dict)]
    return [EngineLayer(each.get("Name", ""), each.get("LayerType", ""), _precision(each)) for each in described]


def _precision(layer: Dict[str, Any]) -> Optional[str]:
    kind = layer.get("LayerType", "").lower()
    if kind in _NO_ARITHMETIC:
        return None
    if kind in _COMPILED_BLOCKS:
        return UNKNOWN
    tensors = layer.get("Inputs") or layer.get("Outputs") or []
    types = [str(each.get("Datatype") or each.get("Format/Datatype")) for each in tensors]
    if isinstance(layer.get("Weights"), dict) and layer["Weights"].get("Count"):
        types.append(str(layer["Weights"].get("Type")))
    text = " ".join(types)
    found = next((name for name, pattern in _TYPES.items() if re.search(pattern, text, re.I)), None)
    return found or (HIDDEN if "dynamic shapes" in text else None)


def described(timed: List[LayerTime], layers: List[EngineLayer]) -> List[LayerTime]:
    known = {layer.name: (layer.kind, None if layer.precision == HIDDEN else layer.precision) for layer in layers}
    return [LayerTime(layer.name, layer.ms, *known.get(layer.name, ("", None))) for layer in timed]


def obtained(engine: Engine, log: BuildLog, layers: List[EngineLayer], spec: CaseSpec, dla: Optional[int]) -> Engine:
    """The engine with its shares of precisions and units. Raises Unsupported if the row's label would be untrue."""
    if dla is not None and not log.dla_blocks and not any(layer.kind == "DLA" for layer in layers):
        raise Unsupported("TensorRT put no layer on the DLA, so this would be a GPU result; ctl logs says why")
    precisions = shares(layer.precision for layer in layers if layer.precision and layer.precision != HIDDEN)
    if precisions and not {spec.precision, UNKNOWN} & set(precisions):
        raise Unsupported(f"TensorRT computes no layer in {spec.precision}, only in {' and '.join(precisions)}")
    placement = None
    if dla is None or log.dla_share is not None:
        on_dla = log.dla_share or 0.0
        placement = {unit: share for unit, share in (("dla", on_dla), ("gpu", 1 - on_dla)) if share}
    missing = {}
    if any(layer.precision == UNKNOWN or layer.kind == "DLA" for layer in layers):
        precisions = {}  # a block that holds most of the model would count as one layer
        missing["precisions"] = "TensorRT compiled layers into blocks, and does not describe what is inside"
    elif not precisions or any(layer.precision == HIDDEN for layer in layers):
        precisions = {}
        missing["precisions"] = f"TensorRT {engine.version} does not describe this engine's layers"
    if not placement:
        missing["placement"] = "some layers run on the DLA, but the build's log does not tell how many"
    return engine._replace(precisions=precisions or None, placement=placement, missing=missing)


def placed_on(unit: str, log: str) -> List[str]:
    """The engine's layers on the "DLA" or the "GPU". Each on a DLA is a whole block of the model."""
    one_a_line = re.findall(rf"\[{unit}Layer\] (.*\S)", log, re.I)
    as_7_lists_them = re.search(rf"Layers running on {unit}: *\n(?:\[[^]\n]*\] ?)*(?:INFO:)? *(.*)", log)
    return one_a_line or (re.findall(r"\{.*?\}|[^, ][^,]*", as_7_lists_them.group(1)) if as_7_lists_them else [])


def dla_share(log: str, model_layers: List[str], counted: List[str]) -> Optional[float]:
    """The share of the `counted` among the model's layers, given in order. None if the log's names do not tell."""
    position = {name: index for index, name in enumerate(model_layers)}
    on_dla: Set[str] = set()
    for block in placed_on("DLA", log):
        inside = re.sub(r"^\{(ForeignNode\[)?|\]?\}$", "", block)
        named = re.split(r"\.\.\.|,", inside)
        if not set(named) <= set(position):
            return None
        on_dla.update(model_layers[position[named[0]] : position[named[-1]] + 1] if "..." in inside else named)
    for fused in placed_on("GPU", log):
        on_dla.difference_update(re.split(r" \+ |: ", fused))
    return len(on_dla.intersection(counted)) / len(counted) if on_dla and counted else None


def errors_in(log: str) -> str:
    """The first errors that TensorRT logged, since later ones only follow from them."""
    errors = re.findall(r"(?:\[[EF]\](?: \[TRT\])?|\bERROR:) +(.+)", log)
    return " | ".join(list(dict.fromkeys(error.strip()[:400] for error in errors))[:2]) or "it logged no error"


def with_advice(problem: str) -> str:
    advice = next((text for pattern, text in _ADVICE.items() if re.search(pattern, problem, re.I)), "")
    return f"{problem.rstrip('.')}. {advice}".strip()
