from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from sandbox import Holder, Sandbox
from tests.support.bare_client import Client


@pytest.fixture
def options() -> dict[str, Any]:
    """The sandbox's settings; a test parametrises this name to change them."""
    return {}


@pytest.fixture
def background() -> Iterator[ThreadPoolExecutor]:
    with ThreadPoolExecutor() as pool:
        yield pool


@pytest.fixture
def box(options: dict[str, Any], background: ThreadPoolExecutor) -> Iterator[Sandbox]:
    # Asks for `background` so as to stop first, which frees any thread still waiting on a request.
    with Sandbox(**options) as sandbox:
        yield sandbox


@pytest.fixture
def alice(box: Sandbox) -> Holder:
    return box.add_holder("alice")


@pytest.fixture
def client(alice: Holder) -> Client:
    return Client(alice)
