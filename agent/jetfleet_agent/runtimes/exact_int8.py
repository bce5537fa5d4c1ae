"""On x86 without VNNI, onnxruntime's default int8 kernels overflow their 16-bit sums. Other CPUs ignore the setting."""

from typing import Any, Callable, Dict, Tuple


def open_exactly(open_session: Callable[[Dict[str, str]], Any]) -> Tuple[Any, bool]:
    """`open_session` takes entries for the session's configuration. Also returns whether the sums are exact."""
    try:
        return open_session({"session.x64quantprecision": "1"}), True
    except Exception as error:
        if "replace the existing tensor" not in str(error):  # its rewrite fails where layers share a weight
            raise
    return open_session({}), False
