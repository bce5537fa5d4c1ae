"""What a container image holds, found by looking inside it."""

import tempfile
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional

from jetfleet_agent import docker
from jetfleet_agent.environment import cuda_version, interpreters
from jetfleet_agent.errors import AgentError
from jetfleet_agent.isolation import call_isolated
from jetfleet_agent.libraries import find_libraries
from jetfleet_agent.lock import board_lock, refuse_if_held
from jetfleet_agent.protocol import Report, handler
from jetfleet_agent.records.facts import Image, Library
from jetfleet_agent.store import Store


class ImageRequest(NamedTuple):
    name: str
    libraries: List[str]
    pull: bool  # if the board lacks it


class Contents(NamedTuple):
    image: Optional[Image]
    cuda: Optional[str]
    libraries: Dict[str, Library]


@handler
def inspect_image(store: Store, request: ImageRequest, report: Report) -> Contents:
    refuse_if_held()
    image = docker.find_image(request.name)
    if image is None and request.pull:
        with board_lock(f"pull {request.name}", wait=False):
            report(f"pull {request.name}")
            docker.pull(request.name)
        image = docker.find_image(request.name)
    if image is None:
        raise AgentError(f"{request.name} is not on the board yet, so what it holds is unknown; a run would pull it")
    with store.scratch() as folder:
        try:
            contents = call_isolated(store, None, look_around, request.libraries, folder / "log", image=image.id)
        except AgentError as error:
            raise AgentError(
                f"cannot work in {request.name}: {error}. It needs python3, from 3.6 on; "
                "`ctl provision --with docker` sets up NVIDIA's container runtime."
            ) from None
    return contents._replace(image=image)


@handler
def look_around(store: Store, libraries: List[str]) -> Contents:
    with tempfile.TemporaryDirectory() as folder:  # what the board remembers of its own libraries does not hold here
        return Contents(None, cuda_version(), find_libraries(Store(Path(folder)), libraries, interpreters(), ""))
