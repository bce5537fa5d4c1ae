"""Checking what users type, in YAML files and in flags, with errors that name the place and the fix."""

import difflib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from jetfleet.errors import InputError

T = TypeVar("T")
S = TypeVar("S", bound=BaseModel)
Location = Sequence[int | str]

# In place of pydantic's words, which speak of strings and parsing.
_EXPECTED = {
    "model_type": "should be 'key: value' pairs",
    "dict_type": "should be 'key: value' pairs",
    "string_type": "should be plain text",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number such as 2 or 0.5",
    "bool_parsing": "should be true or false",
}


class Schema(BaseModel):
    """Values arrive as text, so `3.10` stays "3.10" unless a field asks for a number."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _as_list(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    pieces = [[part.strip() for part in item.split(",")] if isinstance(item, str) else [item] for item in items]
    return [part for parts in pieces for part in parts if part != ""]


def _from_folder(path: Path, info: ValidationInfo) -> Path:
    try:
        return Path((info.context or {}).get("folder", Path.cwd()), path.expanduser())
    except RuntimeError as error:
        raise ValueError(f"there is no home folder for {path}") from error


CommaList = Annotated[list[T], BeforeValidator(_as_list)]  # `a`, `a,b`, `[a, b]`, or a flag given twice
UserPath = Annotated[Path, AfterValidator(_from_folder)]  # absolute: relative to the file that names it


def validate(schema: type[S], value: Any, folder: Path, place: Callable[[Location], str]) -> S:
    """`place` says where a key was typed, such as "bench.yaml, line 3, batch"."""
    try:
        return schema.model_validate(value, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(f"{place(problem['loc'])}: {_explain(problem, schema)}") from None


def validate_flags(schema: type[S], flags: dict[str, Any], folder: Path | None = None) -> S:
    def flag_at(location: Location) -> str:
        key = str(location[0]) if location else "flags"
        return key if key in ("flags", "models") else "--" + key.replace("_", "-")

    return validate(schema, flags, folder or Path.cwd(), flag_at)


def _explain(problem: ErrorDetails, schema: type[BaseModel]) -> str:
    kind, given = problem["type"], problem["input"]
    if kind == "extra_forbidden":
        return _explain_key(str(problem["loc"][-1]), schema)
    if kind == "missing":
        return "this key is required"
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    expected = _EXPECTED.get(kind, problem["msg"].removeprefix("Input "))
    if kind.endswith("_parsing") and any(isinstance(step, int) for step in problem["loc"][-1:]):
        expected += ", or several with commas between"
    return expected + (f", not '{given[:80]}'" if isinstance(given, str) else "")


def _explain_key(key: str, schema: type[BaseModel]) -> str:
    if key in schema.model_fields:
        return "this key holds for the whole file; move it to the top level, without indentation"
    known = _keys_in(schema)
    if key in known:
        return "this key does not belong here; check its indentation"
    close = difflib.get_close_matches(re.sub("^boards?$", "devices", key.lower()), known, n=1)
    return f"unknown key; did you mean '{close[0]}'?" if close else "unknown key; remove it"


def _keys_in(schema: type[BaseModel]) -> set[str]:
    described = schema.model_json_schema()
    return {key for part in (described, *described.get("$defs", {}).values()) for key in part.get("properties", {})}
