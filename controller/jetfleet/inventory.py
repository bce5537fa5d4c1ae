"""The boards that a user has: devices.yaml."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import platformdirs
from pydantic import AfterValidator, BeforeValidator, StringConstraints
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node

from jetfleet.address import parse_address
from jetfleet.errors import InputError
from jetfleet.schema import CommaList, Schema, validate
from jetfleet.yaml_file import as_saved, load_yaml

FILE_NAME = "devices.yaml"


class Device(NamedTuple):
    name: str
    host: str | None = None  # [USER@]HOST[:PORT]; None is this machine
    tags: tuple[str, ...] = ()
    python: str | None = None


LOCAL = Device("local")


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError(f"{name[:80]!r} cannot be a name; use up to 64 letters, digits, '.', '_' and '-'")
    return name


def _checked_tag(tag: str) -> str:
    if "," in tag or not tag.isprintable():
        raise ValueError(f"{tag[:80]!r} cannot be a tag; use printable text without commas")
    return tag


def _checked_address(text: str) -> str:
    parse_address(text)
    return text


def _checked_format(number: str) -> str:
    if number != "1":
        raise ValueError(f"format {number[:20]} is from a newer release of jetfleet; upgrade to read it")
    return number


def _as_entry(value: Any) -> Any:
    fields = {"host": value} if isinstance(value, str) else value
    if isinstance(fields, dict):
        if any("pass" in key.lower() for key in fields) or re.search("^(?!ssh:).*:.*@", str(fields.get("host"))):
            raise ValueError("this file holds no password; see `ctl add --help` for the keyring")
        if fields.keys() & {"user", "port"}:
            raise ValueError("the user and the port go into the host, as in `host: USER@HOST:PORT`")
    return fields


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Name = Annotated[_Text, AfterValidator(_checked_name)]


class Entry(Schema):
    host: Annotated[_Text, AfterValidator(_checked_address)] | None = None
    tags: CommaList[Annotated[_Text, AfterValidator(_checked_tag)]] = []  # noqa: RUF012
    python: _Text | None = None


_EntryOrHost = Annotated[Entry, BeforeValidator(_as_entry)]


def _hosts_given(entries: dict[str, Entry]) -> dict[str, Entry]:
    for name, entry in entries.items():
        if name == LOCAL.name and entry.host:
            raise ValueError("'local' is always this machine and takes no host; give that board another name")
        if name != LOCAL.name and not entry.host:
            raise ValueError(_no_host(name))
    return entries


def _no_host(name: str) -> str:
    return f"{name} has no host; write `{name}: {{host: USER@HOST}}`"


class InventoryFile(Schema):
    format: Annotated[str, AfterValidator(_checked_format)] = "1"
    devices: Annotated[dict[_Name, _EntryOrHost], AfterValidator(_hosts_given)] = {}  # noqa: RUF012


def path() -> Path:
    """The file in the current folder, else the one in the user's config folder, which need not exist."""
    here = as_saved(Path(FILE_NAME).absolute())
    if here.exists() or here.is_symlink():
        return here
    return as_saved(platformdirs.user_config_path("jetfleet") / FILE_NAME)


def read(file: Path) -> list[Device]:
    if not file.exists() and not file.is_symlink():
        return []
    listed = load_yaml(file, InventoryFile)
    # Elsewhere a key without a value counts as absent. Here that would leave a board out of a run unnoticed.
    entries = devices_node(file.read_bytes())[1]
    for key, _ in entries.value if isinstance(entries, MappingNode) else []:
        if key.value not in (*listed.devices, LOCAL.name, "<<"):
            raise InputError(f"{file}, line {key.start_mark.line + 1}: {_no_host(key.value)}")
    return _devices(listed)


def devices_node(text: str | bytes) -> tuple[Node | None, Node | None]:
    """The key `devices` and its value, with their places in the text."""
    root = YAML(typ="safe", pure=True).compose(text)
    pairs = root.value if isinstance(root, MappingNode) else []
    return next(((key, value) for key, value in pairs if key.value == "devices"), (None, None))


def typed_device(name: str, host: str, tags: list[str], python: str | None) -> Device:
    """From the command line, under the same rules as in the file."""
    entry = {"host": host, "tags": ",".join(tags), "python": python}
    return _devices(validate(InventoryFile, {"devices": {name: entry}}, Path.cwd(), lambda _: "cannot add this"))[0]


def load() -> dict[str, Device]:
    """Every device by name, in the file's order. `local` is always among them."""
    return _with_local(read(path()))


def select(
    names: Iterable[str] | None, tags: Iterable[str] | None, all_devices: bool, or_local: bool = False
) -> list[Device]:
    """The devices that are named, then those with any of the tags, each once. Both may be comma lists.

    `all_devices` means those in the file. Choosing nothing is an error, or with `or_local` means this machine.
    """
    file = path()
    listed = read(file)
    known = _with_local(listed)
    chosen = []
    for name in _split(names):
        if name not in known and any(name in device.tags for device in listed):
            raise InputError(f"'{name}' is a tag, not a board. Write --tag {name}.")
        if name not in known:
            raise InputError(f"there is no board named '{name}' in {file}. {_hint(name, known)} `ctl add` adds one.")
        chosen.append(known[name])
    for tag in _split(tags):
        tagged = [device for device in listed if tag in device.tags]
        if not tagged:
            in_use = {each for device in listed for each in device.tags}
            raise InputError(f"no board in {file} has the tag '{tag}'. {_hint(tag, in_use)}")
        chosen += tagged
    chosen += listed if all_devices else []
    if chosen or or_local:
        return list(dict.fromkeys(chosen)) or [known[LOCAL.name]]
    if not listed:
        raise InputError(f"there are no boards in {file}. Add one with `ctl add NAME USER@HOST`, or name `local`.")
    raise InputError(f"say which boards: names, --tag TAG or --all-devices. {_hint('', known)}")


def _devices(file: InventoryFile) -> list[Device]:
    return [Device(name, each.host, tuple(each.tags), each.python) for name, each in file.devices.items()]


def _with_local(devices: list[Device]) -> dict[str, Device]:
    known = {device.name: device for device in devices}
    known.setdefault(LOCAL.name, LOCAL)
    return known


def _split(values: Iterable[str] | None) -> list[str]:
    # An empty value, as from an unset shell variable, stays in, so that it is refused and not taken for "no choice".
    return [item.strip() for value in values or () for item in value.rstrip(", ").split(",")]


def _hint(typed: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    if close := difflib.get_close_matches(typed.lower(), known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Known: {', '.join(known[:12]) or 'none'}{', ...' if len(known) > 12 else ''}."
