"""Which interpreter really imports which library."""

import contextlib
import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Dict, List, NamedTuple, Optional

from jetfleet_agent.codec import decode
from jetfleet_agent.environment import agent_command, cuda_environment
from jetfleet_agent.files import key_of, read_record, write_record
from jetfleet_agent.records.facts import Library
from jetfleet_agent.store import Store

IMPORT_TIMEOUT_S = 180  # torch, from a cold SD card
_SYSTEM_FILES = ["/etc/ld.so.cache", "/var/lib/dpkg/status"]
_VARIABLES = ["PYTHONPATH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"]


class Probe(NamedTuple):
    """With neither a version nor an error, the library is not installed."""

    version: Optional[str] = None
    cuda: bool = False
    error: Optional[str] = None
    watched: List[str] = []  # noqa: RUF012
    stamp: str = ""
    tf_trt: bool = False


def probe_import(python: str, name: str) -> Probe:
    command = agent_command(python, "jetfleet_agent.import_probe", name)
    try:
        finished = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=cuda_environment(), timeout=IMPORT_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return Probe(error=f"the import hung for {IMPORT_TIMEOUT_S} s")
    except OSError:
        return Probe()
    if finished.returncode < 0:
        return Probe(error=f"the import died of {signal.Signals(-finished.returncode).name}")
    # No answer comes from an interpreter too old for the agent.
    return decode(Probe, json.loads(finished.stdout)) if finished.stdout.startswith(b"{") else Probe()


def find_libraries(
    store: Store, names: List[str], pythons: List[str], boot_id: str, before_trying: Callable[[], None] = lambda: None
) -> Dict[str, Library]:
    """`before_trying` is called before each program that is started, and may raise."""

    def probe(python: str, name: str) -> Probe:
        return _remembered_probe(store, python, name, boot_id, before_trying)

    def find(name: str) -> Library:
        if name == "trtexec":
            from jetfleet_agent.runtimes import trtexec_program

            return trtexec_program.probe(before_trying)
        broken = None
        for python in pythons:
            found = probe(python, name)
            if found.version:
                return Library(found.version, python, found.cuda, tf_trt=found.tf_trt)
            if found.error and not broken:
                broken = f"{name} is installed for {python} but does not import: {explain(found.error)}"
        return Library(problem=broken or f"{name} is not installed")

    # TensorRT is only of use beside pycuda, so an interpreter that has both comes first for everything.
    builders = [name for name in names if name.startswith("tensorrt")]
    for python in pythons:
        if any(probe(python, name).version for name in builders) and probe(python, "pycuda").version:
            pythons = [python, *(other for other in pythons if other != python)]
            break
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(names, pool.map(find, names)))


def explain(error: str) -> str:
    """An import's failure, with its fix where one is known."""
    library = re.search(r"(lib[\w+.-]+\.so[\d.]*): cannot open", error)
    if "SIGILL" in error:
        fix = "numpy 1.19.5 does this on Jetsons; install numpy 1.19.4 or run `ctl provision`"
    elif "libnvdla_compiler" in error:
        fix = "install nvidia-l4t-dla-compiler or run `ctl provision`"
    elif library:
        fix = f"install the package that holds {library.group(1)} or run `ctl provision`"
    else:
        fix = "see `ctl doctor`"
    return f"{error.strip()[:300]} ({fix})"


def _remembered_probe(store: Store, python: str, name: str, boot_id: str, before_trying: Callable[[], None]) -> Probe:
    """Importing torch takes a Nano ten seconds, so an answer, unless a failure, stands until something changes."""
    note = store.root / "probes" / key_of(python, name)
    with contextlib.suppress(OSError, ValueError):
        known = read_record(note, Probe)
        if known.stamp == _stamp(known.watched, boot_id):
            return known
    before_trying()
    found = probe_import(python, name)
    if found.watched:
        with contextlib.suppress(OSError):  # a full disk must not hide the board's facts
            write_record(note, found._replace(stamp=_stamp(found.watched, boot_id)))
    return found


def _stamp(paths: List[str], boot_id: str) -> str:
    changes = [os.stat(path).st_ctime_ns if os.path.exists(path) else None for path in [*paths, *_SYSTEM_FILES]]
    return key_of(changes, boot_id, sorted(os.getgroups()), [os.environ.get(name) for name in _VARIABLES])
