"""Finding NVIDIA's trtexec, and its version."""

import glob
import os
import re
import shutil
import subprocess
from typing import Callable, Optional

from jetfleet_agent.environment import cuda_environment
from jetfleet_agent.records.facts import Library

_PACKAGED = "/usr/src/tensorrt/bin"


def find() -> Optional[str]:
    return shutil.which("trtexec") or shutil.which("trtexec", path=_PACKAGED)


def probe(before_starting: Callable[[], None] = lambda: None) -> Library:
    program = find()
    if program is None:
        return Library(problem="trtexec is not installed; it comes with the libnvinfer-bin package")
    # Starting it takes a Nano seconds, and before 8 it does not tell its version.
    packaged = os.path.dirname(os.path.realpath(program)) in (_PACKAGED, "/usr/bin")
    version = _library_version() if packaged else None
    if version is None:
        before_starting()
        version = _banner_version(program) or _library_version()
    if version is None:
        return Library(problem=f"{program} does not say which TensorRT it is; check that `trtexec --help` works")
    return Library(version, None, True)


def _library_version() -> Optional[str]:
    versions = {path.rpartition(".so.")[2] for path in glob.glob("/usr/lib/*/libnvinfer.so.*.*.*")}
    return versions.pop() if len(versions) == 1 else None


def _banner_version(program: str) -> Optional[str]:
    try:
        printed = subprocess.run(
            [program, "--help"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=cuda_environment(), timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"\[TensorRT v(?:(\d\d)(\d\d)(\d\d)|(\d)(\d)(\d\d))\]", printed)  # v100300, or v8502
    return ".".join(str(int(number)) for number in found.groups() if number) if found else None
