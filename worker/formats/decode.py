"""From a text file's bytes to its text."""

import re
from collections.abc import Callable

import chardet

from dispatch.errors import BadInput, argument
from dispatch.when.durations import quote

# What editors and spreadsheets save text as.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1252", "cp1254", "cp1257", "cp850", "mac-roman"),
    *("cp932", "gb18030", "cp949", "big5hkscs"),
)
# In these, any word is a run of bytes beyond ASCII. Without one, the à of "Bonjour à tous" is no Cyrillic word.
_OTHER_ALPHABETS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874")
# A whole number of characters in UTF-16 and UTF-32.
_BLOCK = 64
_LONGEST_SAMPLE = 200


def decode(data: bytes, encoding: str | None, warn: Callable[[str], None]) -> str:
    name = encoding or _guess(data)
    try:
        text = data.decode(name).lstrip("\ufeff")
    except UnicodeError:
        if encoding:
            raise BadInput(f"The file is not {quote(name)} text", f"check {argument('encoding')}") from None
        raise BadInput(
            "The file is not CSV, TSV, xlsx, JSON Lines or a calendar in a known encoding",
            f"save it as UTF-8 or give {argument('encoding')}",
        ) from None
    except (LookupError, ValueError):
        raise BadInput(
            f"{quote(name)} is not an encoding", f"give {argument('encoding')} one like cp1252"
        ) from None
    if not (encoding or name.startswith("utf") or data.isascii()):
        _refuse_damaged_utf8(data)
        warn(
            f"The file is not UTF-8, and is read as {name}, as in {_sample(text)!r}; "
            f"if that looks wrong, give {argument('encoding')}."
        )
    return text


def _guess(data: bytes) -> str:
    # The library judges by how a text begins, so it is spared leading ASCII and ids, which tell it nothing.
    first = re.search(rb"[\x80-\xff]", data)
    start = max(0, first.start() // _BLOCK - 1) * _BLOCK if first else 0
    telling = re.sub(rb"ak:\w+:[\w-]+", b"", data[start:])
    candidates = _ENCODINGS + _OTHER_ALPHABETS * bool(re.search(rb"[\x80-\xff]{2}", data))
    found = chardet.detect(
        telling,
        max_bytes=len(data) + 1,
        include_encodings=candidates,
        compat_names=False,
        prefer_superset=True,
    )
    return found["encoding"] or "utf-8"


def _sample(text: str) -> str:
    """The cell or line with the most that a wrong guess would garble, among the first few."""
    first = re.search(r"[^\0-\x7f]", text)
    start = max(0, first.start() - _LONGEST_SAMPLE) if first else 0
    lines = text[start : start + 40 * _LONGEST_SAMPLE].splitlines()
    line = max(lines, key=lambda line: len(line) - len(line.encode("ascii", "ignore")))
    return re.sub(r"^ak:\S+?[,;\t|]", "", line).replace("\t", " ")[:_LONGEST_SAMPLE]


def _refuse_damaged_utf8(data: bytes) -> None:
    """Any code page would read it without complaint, and garble every accent."""
    text = data.decode(errors="replace")
    damaged = text.count("\ufffd")
    if damaged and len(text) - len(text.encode("ascii", "ignore")) - damaged >= 2 * damaged:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise BadInput(
            f"The file seems to be UTF-8, but line {line} is not", f"mend it, or give {argument('encoding')}"
        )
