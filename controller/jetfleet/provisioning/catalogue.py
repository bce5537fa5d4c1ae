"""The built-in playbooks, and the release that a board is on."""

import difflib
import functools
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

import jetfleet_playbooks
from jetfleet.errors import CtlError, InputError
from jetfleet.provisioning import fields
from jetfleet.provisioning.playbook import Playbook
from jetfleet.schema import CommaList, Schema
from jetfleet.yaml_file import load_yaml
from jetfleet_provision.records import Target

FOLDER = Path(*jetfleet_playbooks.__path__)
# Swap is there before anything compiles.
FIRST = ["swap"]


class Release(Schema):
    name: str
    l4t: CommaList[fields.VersionPrefix] = []  # noqa: RUF012
    system: str | None = None  # of a desktop
    python: fields.VersionPrefix
    pins: list[Annotated[str, AfterValidator(fields.requirement)]]
    files: dict[str, fields.Package] = {}  # noqa: RUF012
    apt_names: dict[str, str] = {}  # noqa: RUF012
    apt_pins: dict[str, str] = {}  # noqa: RUF012
    variables: fields.Variables = {}  # noqa: RUF012


class Releases(Schema):
    releases: list[Release]


@functools.cache
def releases() -> list[Release]:
    return load_yaml(FOLDER / "releases.yaml", Releases).releases


def starts_with(version: str | None, prefixes: list[str]) -> bool:
    return any(f"{version}.".startswith(f"{prefix}.") for prefix in prefixes)


def release_of(target: Target) -> Release:
    instead = "Your own playbook can still run: --playbook FILE."
    if target.l4t:
        release = next((each for each in releases() if starts_with(target.l4t, each.l4t)), None)
        known = ", ".join(prefix for each in releases() for prefix in each.l4t)
        problem = f"there is no playbook for L4T {target.l4t}, only for {known}. Flash one of those."
    elif target.module:
        release, problem = None, f"this {target.module} does not say its L4T release: /etc/nv_tegra_release is missing."
    elif not target.gpu:
        release, problem = None, "this is no Jetson, and no NVIDIA GPU answers. Install its driver first."
    else:
        release = next((each for each in releases() if (each.system, "x86_64") == (target.system, target.arch)), None)
        known = " and ".join(each.system for each in releases() if each.system)
        problem = f"there is no playbook for {target.system} on {target.arch}, only for {known} on x86_64."
    if not release:
        raise CtlError(f"{problem} {instead}")
    if not starts_with(target.python, [release.python]):
        raise CtlError(
            f"python3 is {target.python} here, but NVIDIA's packages for {release.name} are built for "
            f"{release.python}. Point python3 back at /usr/bin/python{release.python}. {instead}"
        )
    return release


def option_names() -> list[str]:
    return sorted(path.stem for path in (FOLDER / "with").glob("*.yaml"))


def load_playbooks(own: Path | None, options: list[str], autologin: bool = False) -> list[Playbook]:
    """In the order in which they run."""
    for name in options:
        if name not in option_names():
            close = difflib.get_close_matches(name, option_names(), n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(option_names())}"
            raise InputError(f"--with: there is no '{name}'; {hint}")
    paths = [
        *(FOLDER / "with" / f"{name}.yaml" for name in options if name in FIRST),
        own or FOLDER / "default.yaml",
        *(FOLDER / "with" / f"{name}.yaml" for name in options if name not in FIRST),
        *([FOLDER / "autologin.yaml"] if autologin else []),
    ]
    return [load_yaml(path, Playbook, tilde_is_home=True) for path in paths]
