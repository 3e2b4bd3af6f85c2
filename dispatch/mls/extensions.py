"""Lists of extensions (section 13.4), as mappings that keep the order of the wire."""

from collections.abc import Mapping

from dispatch.mls.codec import Reader, items, u16, vector
from dispatch.mls.errors import require
from dispatch.mls.limits import MAX_LISTED

Extensions = Mapping[int, bytes]

RATCHET_TREE = 2
REQUIRED_CAPABILITIES = 3
# Every client supports these without listing them (section 7.2).
DEFAULT_EXTENSIONS = frozenset(range(1, 6))
DEFAULT_PROPOSALS = frozenset(range(1, 8))


def read_extensions(reader: Reader) -> Extensions:
    listed = reader.items(_read_extension, MAX_LISTED)
    extensions = dict(listed)
    require(len(extensions) == len(listed), "an extension appears twice")
    return extensions


def _read_extension(reader: Reader) -> tuple[int, bytes]:
    return reader.u16(), reader.vector()


def encode_extensions(extensions: Extensions) -> bytes:
    return items(u16(kind) + vector(data) for kind, data in extensions.items())
