"""Reading the YAML files that users write: devices.yaml, bench.yaml and playbooks."""

import functools
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from jetfleet.errors import InputError
from jetfleet.schema import Location, S, validate

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 100_000  # after aliases are expanded


def as_saved(path: Path) -> Path:
    """A file that is looked for as NAME.yaml, or NAME.yml if only that is there."""
    short = path.with_suffix(".yml")
    return short if short.exists() and not os.path.lexists(path) else path


def load_yaml(path: Path, schema: type[S], tilde_is_home: bool = False) -> S:
    """Every scalar reaches the schema as text, and a key with no value counts as absent.

    To YAML, a bare `~` is no value either.
    """
    return _load(path, schema, tilde_is_home)[0]


def read_yaml(path: Path, schema: type[S]) -> dict[str, Any]:
    """The file's plain values, once the schema has accepted them."""
    return _load(path, schema)[1]


def _load(path: Path, schema: type[S], tilde_is_home: bool = False) -> tuple[S, dict[str, Any]]:
    root = _parse(path)
    value = (_Flattener(path, tilde_is_home).value(root) if root else None) or {}
    return validate(schema, value, path.absolute().parent, functools.partial(_place, path, root)), value


def _parse(path: Path) -> Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of 1 MiB for a YAML file")
        _refuse_deep_nesting(path, content)
        root: Node | None = YAML(typ="safe", pure=True).compose(content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(
            f"{path}, line {error.problem_mark.line + 1}: not valid YAML: {error.problem}{context}. "
            "Indent with plain spaces (no tabs or no-break spaces), put a space after ':' and '-', close brackets, "
            "and quote text that holds ': ' or '#'."
        ) from None
    except YAMLError as error:
        raise InputError(f"{path}: not readable text ({str(error).splitlines()[0]}). Save it as UTF-8.") from None
    return root


def _refuse_deep_nesting(path: Path, content: bytes) -> None:
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(content):
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise InputError(f"{path}, line {event.start_mark.line + 1}: nested deeper than {MAX_DEPTH} levels")


class _Flattener:
    def __init__(self, path: Path, tilde_is_home: bool) -> None:
        self.path, self.tilde_is_home = path, tilde_is_home
        self.values_left = MAX_VALUES

    def value(self, node: Node, depth: int = 0) -> Any:
        self.values_left -= 1
        if depth > MAX_DEPTH or self.values_left < 0:
            raise self._error(node, f"aliases expand past {MAX_DEPTH} levels or {MAX_VALUES:,} values")
        if isinstance(node, ScalarNode):
            is_home = self.tilde_is_home and node.value == "~"
            return None if node.tag == "tag:yaml.org,2002:null" and not is_home else node.value
        if isinstance(node, SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, "a key must be plain text; quote text that holds '{' or '['")
            if key.value in own:
                raise self._error(key, f"'{key.value}' appears twice; keep one")
            value = self.value(item, depth + 1)
            merged = value if isinstance(value, list) else [value]
            if key.value == "<<" and all(isinstance(each, dict) for each in merged):
                for each in merged:
                    inherited = each | inherited
            else:
                own[key.value] = value
        return {key: value for key, value in (inherited | own).items() if value is not None}

    def _error(self, node: Node, problem: str) -> InputError:
        return InputError(f"{self.path}, line {node.start_mark.line + 1}: {problem}")


def _place(path: Path, node: Node | None, location: Location) -> str:
    line = node.start_mark.line if node else 0
    for step in location:
        if isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, MappingNode):
            for key, item in node.value:
                if key.value == step:
                    node, line = item, key.start_mark.line
    keys = ".".join(step for step in location if isinstance(step, str) and "[" not in step)
    return f"{path}, line {line + 1}" + (f", {keys}" if keys else "")
