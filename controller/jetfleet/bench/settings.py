"""What to measure, from bench.yaml and the flags that override it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field

from jetfleet.board_state import StateSettings
from jetfleet.errors import InputError
from jetfleet.execution import RUNTIMES, ExecutionSettings
from jetfleet.models.entry import ModelEntry, ModelOptions, example_entry
from jetfleet.schema import CommaList, Schema, validate, validate_flags
from jetfleet.yaml_file import read_yaml

PRECISIONS = ("fp32", "fp16", "int8")
_ALIASES = {
    "float32": "fp32",
    "float16": "fp16",
    "half": "fp16",
    "trt": "tensorrt",
    "ort": "onnxruntime",
    "pytorch": "torch",
    "tf": "tensorflow",
    "tftrt": "tf-trt",
}
_BOARD_KEYS = ("devices", "tag", "all_devices")

O = TypeVar("O", bound=Schema)  # noqa: E741


def _one_of(choices: tuple[str, ...]) -> BeforeValidator:
    def choose(value: Any) -> str:
        typed = str(value).strip().lower()
        name = _ALIASES.get(typed, typed)
        if name not in choices:
            raise ValueError(f"should be {', '.join(choices[:-1])} or {choices[-1]}, not '{str(value)[:80]}'")
        return name

    return BeforeValidator(choose)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _entries(value: Any) -> Any:
    entries = [each if isinstance(each, dict) else {"path": each} for each in _listed(value)]
    if any(entry.keys().isdisjoint(ModelEntry.model_fields) for entry in entries):
        raise ValueError("write each model as `- FILE`, or as `- path: FILE` with its options below")
    return entries


def _batch(value: Any) -> Any:
    if re.fullmatch(r"0\d\d", str(value)):
        raise ValueError(f"'{value}' is no batch size. Commas separate sizes, so write 2048, not 2,048")
    return value


def _seconds(value: Any) -> Any:
    return re.sub(r"(?<=\d) *s$", "", value.strip()) if isinstance(value, str) else value


Seconds = Annotated[float, BeforeValidator(_seconds)]


class BenchSettings(ModelOptions, ExecutionSettings, StateSettings):
    """The keys of ModelOptions are defaults for every model."""

    models: Annotated[list[ModelEntry], BeforeValidator(_entries)] = Field([], max_length=100)
    devices: Annotated[list[str], BeforeValidator(_listed)] = Field([])
    tag: Annotated[list[str], BeforeValidator(_listed)] = Field([])
    all_devices: bool = False
    runtime: CommaList[Annotated[str, _one_of(RUNTIMES)]] = Field([])
    precision: CommaList[Annotated[str, _one_of(PRECISIONS)]] = Field([])
    batch: CommaList[Annotated[int, BeforeValidator(_batch), Field(ge=1, le=65_536)]] = Field([])
    duration: Annotated[Seconds, Field(gt=0, le=86_400)] | None = None
    repeat: int = Field(1, ge=1, le=50)
    timeout: Seconds = Field(3600, gt=0, le=604_800)
    reconnect: Seconds = Field(180, ge=0, le=604_800)
    wait: bool = False


class Request(NamedTuple):
    """What the user typed, kept with a run so that a board can still be planned after bench.yaml has changed."""

    flags: dict[str, Any]
    folder: str
    file_values: dict[str, Any]
    file: str | None

    @classmethod
    def of(cls, flags: dict[str, Any], file: Path | None = None) -> "Request":
        values = read_yaml(file, BenchSettings) if file else {}
        return cls(flags, str(Path.cwd()), values, str(file.absolute()) if file else None)

    def settings(self) -> BenchSettings:
        """Each model carries all its options, and there is at least one model."""
        flags = validate_flags(BenchSettings, self.flags, Path(self.folder))
        file = validate(BenchSettings, self.file_values, Path(self.file or ".").parent, lambda _: str(self.file))
        settings = _overridden(file, flags, BenchSettings)
        if flags.model_fields_set.intersection(_BOARD_KEYS):
            settings = settings.model_copy(update={key: getattr(flags, key) for key in _BOARD_KEYS})
        # The file and the flags may each be sound, and still clash.
        validate_flags(ExecutionSettings, {key: getattr(settings, key) for key in ExecutionSettings.model_fields})

        listed = [_with_defaults(entry, file) for entry in file.models]
        chosen = [
            entry for named in flags.models for entry in _listed_as(named, listed) or [_with_defaults(named, file)]
        ]
        entries = chosen or listed or [_overridden(example_entry(), file, ModelOptions)]
        entries = [_overridden(entry, flags, ModelOptions) for entry in entries]
        entries = [entry for place, entry in enumerate(entries) if entry not in entries[:place]]
        return settings.model_copy(update={"models": _with_distinct_names(entries)})


def _overridden(base: O, override: Schema, keys_of: type[Schema]) -> O:
    update = {key: getattr(override, key) for key in override.model_fields_set if key in keys_of.model_fields}
    if "data" in update:  # labels belong to the data that they were named with
        update.setdefault("labels", None)
    return base.model_copy(update=update)


def _with_defaults(entry: ModelEntry, defaults: ModelOptions) -> ModelEntry:
    inherited = _overridden(ModelEntry.model_construct(path=entry.path), defaults, ModelOptions)
    return _overridden(inherited, entry, ModelEntry)


def _listed_as(named: ModelEntry, listed: list[ModelEntry]) -> list[ModelEntry]:
    """A model on the command line that bench.yaml lists too, by its file or its name, keeps its options."""
    path = named.path
    if not isinstance(path, Path):
        return [entry for entry in listed if entry.path == path]
    if path.exists():
        return [entry for entry in listed if isinstance(entry.path, Path) and entry.path.resolve() == path.resolve()]
    return [entry for entry in listed if entry.display_name == path.name]


def _with_distinct_names(entries: list[ModelEntry]) -> list[ModelEntry]:
    """Rows are told apart by the model's name, so two files called model.onnx need longer ones."""
    longer_names: list[Callable[[Path], str]] = [lambda path: path.name, lambda path: f"{path.parent.name}/{path.stem}"]
    named = entries
    for longer in longer_names:
        names = [entry.display_name for entry in named]
        named = [
            entry.model_copy(update={"name": longer(entry.path)})
            if names.count(current.display_name) > 1 and not entry.name and isinstance(entry.path, Path)
            else current
            for entry, current in zip(entries, named, strict=True)
        ]
    names = [entry.display_name for entry in named]
    for entry in named:
        if names.count(entry.display_name) > 1:
            raise InputError(f"two models are called '{entry.display_name}'. Give each its own `name:` in bench.yaml.")
    return named
