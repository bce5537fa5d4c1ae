import enum
import json
import os
import sys

with open(os.path.join(os.path.dirname(__file__), "settings.json")) as _file:
    SETTINGS = json.load(_file)
VERSION = tuple(map(int, SETTINGS["version"].split(".")))
STATE = {}
NUMPY_TYPES = {"FLOAT": "float32", "HALF": "float16", "INT32": "int32", "INT64": "int64", "BOOL": "bool"}


def since(*version):
    return version <= VERSION


def log(level, message):
    if since(8):
        print(f"[01/01/2024-00:00:00] [TRT] [{level[0]}] {message}", file=sys.stderr, flush=True)
    else:
        print(f"[TensorRT] {level}: {message}", file=sys.stderr, flush=True)


def note(event, **details):
    """Tell the test what happened inside."""
    if SETTINGS.get("notes"):
        with open(SETTINGS["notes"], "a") as file:
            print(json.dumps(dict(details, event=event)), file=file)


def _enum(name, members):
    return enum.IntEnum(name, [member for member, present in members.items() if present], start=0)


DataType = _enum("DataType", {"FLOAT": 1, "HALF": 1, "INT32": 1, "BOOL": 1, "INT64": since(10)})
DeviceType = _enum("DeviceType", {"GPU": 1, "DLA": 1})
TensorIOMode = _enum("TensorIOMode", {"NONE": 1, "INPUT": 1, "OUTPUT": 1})
MemoryPoolType = _enum("MemoryPoolType", {"WORKSPACE": 1})
LayerInformationFormat = _enum("LayerInformationFormat", {"ONELINE": 1, "JSON": 1})
ProfilingVerbosity = _enum("ProfilingVerbosity", {"LAYER_NAMES_ONLY": 1, "NONE": 1, "DETAILED": 1})
NetworkDefinitionCreationFlag = _enum("NetworkFlag", {"EXPLICIT_BATCH": not since(11), "STRONGLY_TYPED": since(10)})
BuilderFlag = _enum(
    "BuilderFlag",
    {
        "FP16": not since(11),
        "INT8": not since(11),
        "GPU_FALLBACK": 1,
        "TF32": 1,
        "STRICT_TYPES": not since(10),
        "OBEY_PRECISION_CONSTRAINTS": since(8, 2) and not since(11),
    },
)


class Strict:
    """Like a class from pybind11, it takes no attribute that it does not have."""

    def __setattr__(self, name, value):
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        object.__setattr__(self, name, value)


class Dims:
    """No tuple, and it cannot even be iterated but by index."""

    def __init__(self, sizes):
        self._sizes = tuple(sizes)

    def __len__(self):
        return len(self._sizes)

    def __getitem__(self, index):
        return self._sizes[index]


class Logger(Strict):
    ERROR, WARNING, INFO, VERBOSE = 1, 2, 3, 4

    def __init__(self, min_severity=WARNING):
        self._informs = min_severity >= self.INFO


class _Interface:
    initialised = False

    def __init__(self):
        self.initialised = True


class IInt8EntropyCalibrator2(_Interface):
    pass


class IProfiler(_Interface):
    pass


class IOutputAllocator(_Interface):
    pass
