"""Which JetPack suits which module, and which Ubuntu can flash it."""

import platform
import re

from packaging.version import Version

from jetfleet.errors import InputError
from jetfleet_agent.platforms import JETPACK_BY_L4T

# The first release of each series that supports the module. The first series is its default.
_SUPPORTED = {
    "Nano": ["4.2"],
    "TX2": ["4.2"],
    "AGX Xavier": ["5.0", "4.2"],
    "Xavier NX": ["5.0", "4.4"],
    "AGX Orin": ["6.0", "5.0", "7.2"],
    "Orin NX": ["6.0", "5.1", "7.2"],
    "Orin Nano": ["6.0", "5.1.1", "7.2"],
    "Thor": ["7.0"],
}
# From each JetPack on.
_UBUNTUS = {
    "4.2": ["16.04", "18.04"],
    "5.0": ["18.04", "20.04"],
    "6.0": ["20.04", "22.04"],
    "6.1": ["20.04", "22.04", "24.04"],
    "7.0": ["22.04", "24.04"],
}


def choose_jetpack(module: str, typed: str | None) -> str:
    """A series alone, such as 5, stands for its newest known release."""
    firsts = _SUPPORTED[module]
    jetpack = firsts[0][0] if typed is None else re.sub(r"^(jetpack|jp|v)\s*", "", typed.strip().lower())
    if not re.fullmatch(r"[0-9](\.[0-9]{1,2}){0,2}", jetpack):
        raise InputError(f"--jetpack should be a release such as 6.2.1, or a series such as 6; not '{str(typed)[:80]}'")
    jetpack = jetpack if "." in jetpack else _newest(jetpack)
    if not any(first[0] == jetpack[0] and Version(first) <= Version(jetpack) for first in firsts):
        ranges = ", ".join(f"{first} to {_newest(first[0])}" for first in sorted(firsts))
        raise InputError(f"JetPack {jetpack} does not support the {module}, which takes {ranges}.")
    return jetpack


def host_obstacle(module: str, jetpack: str) -> str | None:
    try:
        system = platform.freedesktop_os_release()
    except OSError:
        system = {"PRETTY_NAME": platform.system()}
    ubuntu = system.get("VERSION_ID") if system.get("ID") == "ubuntu" and platform.machine() == "x86_64" else None
    if ubuntu in _ubuntus(jetpack):
        return None
    others = [other for other in (_newest(first[0]) for first in _SUPPORTED[module]) if ubuntu in _ubuntus(other)]
    return (
        f"SDK Manager flashes JetPack {jetpack} from Ubuntu {' or '.join(_ubuntus(jetpack))} on x86_64, and this is "
        f"{system['PRETTY_NAME']} on {platform.machine()}. Run that command on such a machine or in NVIDIA's "
        f"SDK Manager container{f', or pass --jetpack {others[0]}' if others else ''}."
    )


def _ubuntus(jetpack: str) -> list[str]:
    return [ubuntus for since, ubuntus in _UBUNTUS.items() if Version(since) <= Version(jetpack)][-1]


def _newest(series: str) -> str:
    return max((each for each in JETPACK_BY_L4T.values() if each[0] == series), key=Version, default=series)
