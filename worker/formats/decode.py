"""From a text file's bytes to its text."""

import re
from collections.abc import Callable
from contextlib import suppress

from charset_normalizer import from_bytes

from dispatch.errors import BadInput
from dispatch.when.durations import quote

_WESTERN = "cp1252"
_UNICODE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_WINDOWS = [_WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"]
_WINDOWS += ["cp932", "gb18030", "cp949", "cp950"]
_ZEROS_IN_A_WIDE_HEADER = len("strand,at,text")
_UNKNOWN = (
    "The file is not CSV, TSV, xlsx or JSON Lines in a known encoding",
    "save it as UTF-8 or give --encoding",
)


def decode(data: bytes, encoding: str | None, warn: Callable[[str], None]) -> str:
    return (_detected(data, warn) if encoding is None else _named(data, encoding)).lstrip("\ufeff")


def _named(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError:
        raise BadInput(f"The file is not {quote(encoding)} text", "check --encoding") from None
    except (LookupError, ValueError):
        raise BadInput(f"{quote(encoding)} is not an encoding", "give --encoding one like cp1252") from None


def _detected(data: bytes, warn: Callable[[str], None]) -> str:
    if data[:4096].count(0) >= _ZEROS_IN_A_WIDE_HEADER:
        # No threshold, since ids look like noise. The wrong byte order is still far noisier.
        if (wide := from_bytes(data, cp_isolation=_UNICODE, threshold=10).best()) is None:
            raise BadInput(*_UNKNOWN)
        return str(wide)
    with suppress(UnicodeDecodeError):
        return data.decode()
    _refuse_damaged_utf8(data)
    matches = from_bytes(data, cp_isolation=_WINDOWS, threshold=0.5, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise BadInput(*_UNKNOWN)
    # A few accents fit many code pages equally well, and the Western one is by far the most common.
    is_western = any(_WESTERN in each.could_be_from_charset and each.chaos <= best.chaos for each in matches)
    encoding = _WESTERN if is_western else best.encoding
    text = data.decode(encoding)
    sample = re.search(r"[A-Za-z]{0,12}[^\0-\x7f]\w{0,12}", text)
    warn(
        f"The file is not UTF-8, and is read as {encoding}, as in {quote(sample[0] if sample else text)}; "
        "if that looks wrong, give --encoding."
    )
    return text


def _refuse_damaged_utf8(data: bytes) -> None:
    """Any code page would read it without complaint, and garble every accent."""
    text = data.decode(errors="replace")
    damaged = text.count("\ufffd")
    if len(text) - len(text.encode("ascii", "ignore")) - damaged >= 2 * damaged:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise BadInput(f"The file seems to be UTF-8, but line {line} is not", "mend it, or give --encoding")
