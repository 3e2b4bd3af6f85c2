"""Reading the files that people hand in, and writing the ones that hold secrets."""

import codecs
import os
import sys
import tempfile
from pathlib import Path

from dispatch.errors import BadInput, SendlaterError, refusing

STANDARD_INPUT = Path("-")
# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def read_file(path: Path, limit: int, what: str) -> bytes:
    """Reads no more than the limit, so that an endless input is refused at once."""
    with refusing(OSError, f"{what} cannot be read from {str(path)!r}", "check the path"):
        if path == STANDARD_INPUT:
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with path.open("rb") as file:
                data = file.read(limit + 1)
    if len(data) > limit:
        raise BadInput(
            f"{what} is larger than the limit of {limit // 1024} KiB", "check that it is the right input"
        )
    return data


def read_text_file(path: Path, limit: int, what: str) -> str:
    data = read_file(path, limit, what)
    encoding = next((name for marks, name in _MARKS if data.startswith(marks)), "utf-8-sig")
    with refusing(UnicodeDecodeError, f"{what} is not UTF-8 text", "save it as UTF-8"):
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")


def write_private_file(path: Path, data: bytes, *, replace: bool = True) -> None:
    """Whole or not at all, durable, and readable by its owner alone. Without `replace`, the first writer wins."""
    with refusing(OSError, f"{str(path)!r} cannot be written", "choose another place", SendlaterError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            (os.replace if replace else os.link)(draft, path)
        except FileExistsError:
            pass
        finally:
            Path(draft).unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
