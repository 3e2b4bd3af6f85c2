from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def background():
    """For a command that has to be under way while the test does something else."""
    with ThreadPoolExecutor(1) as executor:
        yield executor
