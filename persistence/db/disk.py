"""Whether the database can still grow. Reads work on a full disk, so nothing else shows it."""

import errno
import os
import tempfile
from pathlib import Path

from dispatch.errors import StoreUnavailable

_TRIAL_BYTES = 1024 * 1024


def disk_full(database_name: str) -> StoreUnavailable:
    return StoreUnavailable(
        f"The disk of the database at {database_name} is full, so nothing is sent",
        "free some space there, and work goes on by itself",
    )


def is_full(folder: Path) -> bool:
    """It tries a write, since a quota does not show in the free space."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(os.urandom(_TRIAL_BYTES))
            trial.flush()
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False
