"""The enrolments that were made from this machine: one private file for each, and no database."""

from pathlib import Path

from pydantic import ValidationError

from dispatch.enrolment.record import Record
from dispatch.errors import BadInput, SendlaterError, refusing
from worker.local.files import read_file, write_private_file

_LARGEST_RECORD = 256 * 1024


class Enrolments:
    def __init__(self, home: Path) -> None:
        self._folder = home / "enrolments"

    def all(self) -> list[Record]:
        return [_read(path) for path in sorted(self._folder.glob("*.json"))]

    def find(self, station_url: str | None, name: str | None) -> Record | None:
        """The one that is meant, or None if a new one is."""
        if name is not None:
            record = _read(path) if (path := self.path(name)).exists() else None
            if record and station_url not in (None, record.station.url):
                raise BadInput(
                    f"{name} is enrolled at {record.station.url}", "choose another name with --holder"
                )
            return record
        found = [record for record in self.all() if station_url in (None, record.station.url)]
        if len(found) > 1:
            names = ", ".join(record.name for record in found)
            raise BadInput(
                f"Several accounts are enrolled from here ({names})", "choose one with --holder NAME"
            )
        return found[0] if found else None

    def save(self, record: Record) -> None:
        write_private_file(self.path(record.name), record.model_dump_json(by_alias=True, indent=2).encode())

    def forget(self, record: Record) -> None:
        path = self.path(record.name)
        with refusing(OSError, f"{str(path)!r} cannot be deleted", "delete it by hand", SendlaterError):
            path.unlink()

    def path(self, name: str) -> Path:
        return self._folder / f"{name}.json"


def _read(path: Path) -> Record:
    remedy = "restore it, or delete it and enrol again"
    with refusing(ValidationError, f"{str(path)!r} is damaged or from a later release", remedy):
        return Record.model_validate_json(read_file(path, _LARGEST_RECORD, "The enrolment"))
