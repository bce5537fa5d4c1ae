"""From what was typed after bench, profile or infer to a request and its boards."""

from pathlib import Path
from typing import Any

from jetfleet import inventory
from jetfleet.bench.settings import PRECISIONS, BenchSettings, Request
from jetfleet.errors import InputError
from jetfleet.execution import RUNTIMES
from jetfleet.inventory import Device
from jetfleet.terminal import say
from jetfleet.yaml_file import as_saved


def read_command(flags: dict[str, Any], file: Path | None = None) -> tuple[Request, list[Device]]:
    usual = as_saved(Path("bench.yaml"))
    request = Request.of(flags, file or (usual if usual.exists() else None))
    settings = request.settings()
    for word in flags.get("models", []):
        _refuse_misplaced(word, settings)
    return request, _devices(settings)


def _refuse_misplaced(word: str, settings: BenchSettings) -> None:
    """Whatever follows no flag is taken for a model, as the 8 in `--batch 1 8` is."""
    path = Path(word).absolute()
    if path.suffix in (".yaml", ".yml") and path.is_file():
        raise InputError(f"{word} is no model. A file of settings goes after -f, as in `ctl bench -f {word}`.")
    if path.exists() or not any(entry.path == path for entry in settings.models):
        return
    value = word.strip(", ").partition(",")[0]
    if value in inventory.load():
        raise InputError(f"{value} is a board, not a model. Name boards after -d, with commas between: -d {value},...")
    if value.isdigit() or value.lower() in (*PRECISIONS, *RUNTIMES):
        raise InputError(
            f"there is no model '{word}'. A flag's values go in one word, as in --batch 1,8 or --precision fp16,int8."
        )


def _devices(settings: BenchSettings) -> list[Device]:
    file = inventory.path()
    if settings.all_devices and not inventory.read(file):
        say(f"There are no boards in {file}, so this is for this machine. `ctl add` adds one.", "yellow")
    elif not (settings.devices or settings.tag or settings.all_devices) and file.exists():
        say("No boards were chosen, so this is for this machine. -d NAME, --tag and --all-devices choose them.", "dim")
    return inventory.select(settings.devices, settings.tag, settings.all_devices, or_local=True)
