"""Arkret's published test vectors, which are kept outside this repository."""

import json
import os
from pathlib import Path
from typing import Any

import pytest

VARIABLE = "SENDLATER_TEST_VECTORS"


def vector_folder() -> Path:
    if not (folder := os.environ.get(VARIABLE)):
        pytest.skip(f"set {VARIABLE} to the folder that holds Arkret's test vectors")
    if not Path(folder).is_dir():
        pytest.fail(f"{VARIABLE} names {folder!r}, which is not a folder", pytrace=False)
    return Path(folder)


def load_encryption_vector(name: str) -> Any:
    return _load_beside("vectors-encryption", name)


def load_mls_vectors(name: str) -> Any:
    """The MLS working group's, from the repository mlswg/mls-implementations."""
    return _load_beside("rfc9420", name)


def _load_beside(folder_name: str, name: str) -> Any:
    folder = vector_folder().resolve().with_name(folder_name)
    if not folder.is_dir():
        pytest.skip(f"there is no folder {folder}")
    return json.loads((folder / f"{name}.json").read_bytes())


def load_vector(name: str) -> Any:
    """`name` may leave out `.json`. Call this inside a test, since it may skip."""
    return json.loads((vector_folder() / f"{name.removesuffix('.json')}.json").read_bytes())
