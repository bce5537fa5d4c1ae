"""What a board is and what it can import."""

import platform
import sys
from typing import List, NamedTuple, Optional

from jetfleet_agent import lock
from jetfleet_agent.boot import boot_id
from jetfleet_agent.environment import cuda_version, interpreters
from jetfleet_agent.hardware import read_hardware
from jetfleet_agent.libraries import find_libraries
from jetfleet_agent.protocol import handler
from jetfleet_agent.records.facts import Facts, Holder
from jetfleet_agent.store import Store


class FactsRequest(NamedTuple):
    libraries: List[str]
    only_this_python: bool  # the user chose the interpreter


@handler
def read_facts(store: Store, request: FactsRequest) -> Facts:
    """Raises Busy rather than try a library while someone holds the board."""
    pythons = [sys.executable] if request.only_this_python else interpreters()
    return Facts(
        hardware=read_hardware(),
        hostname=platform.node(),
        boot_id=boot_id(),
        python=platform.python_version(),
        cuda=cuda_version(),
        libraries=find_libraries(store, request.libraries, pythons, boot_id(), lock.refuse_if_held),
        holder=lock.current_holder(),
    )


@handler
def read_holder(store: Store, request: None) -> Optional[Holder]:
    """Light enough to ask again and again while the holder measures."""
    return lock.current_holder()
