"""The port for the titles of a holder's Realms and Strands. They are only a copy of the Station's."""

from typing import Protocol

from dispatch.model.directory import Directory


class DirectoryStore(Protocol):
    def directory(self, holder_id: int) -> Directory:
        """Returns an empty one if none is stored, or if it is damaged."""

    def save_directory(self, holder_id: int, directory: Directory) -> None: ...
