"""The master key that a database is sealed with."""

from typing import Protocol


class KeyStore(Protocol):
    def check_master_key(self) -> None:
        """The first key used with a database is recorded, and any other is refused from then on."""

    def rotate_master_key(self) -> int:
        """Wrap every data key with the newest master key. Returns for how many holders, and is safe to repeat."""

    def holders_by_master_key(self) -> dict[str, int]: ...
