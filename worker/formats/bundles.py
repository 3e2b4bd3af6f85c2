"""Reading the bundles that holders hand in: plain or sealed, singly or by the folder."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from dispatch.enrolment.handover import public_key_of, sealed_to, unseal
from dispatch.errors import BadInput
from dispatch.model.bundle import MAX_BUNDLE_BYTES, Bundle, parse_bundle
from worker.local.files import read_file
from worker.settings import Settings
from worker.storage import master_keys


def bundles_in(folder: Path) -> list[Path]:
    """Hidden files are left out, such as those that macOS puts beside copied ones."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix.lower() == ".json" and path.is_file()]
    except OSError as error:
        raise BadInput(f"{str(folder)!r} cannot be listed ({error.strerror})", "check the path") from None
    if found := sorted(path for path in paths if not path.name.startswith(".")):
        return found
    raise BadInput(f"{str(folder)!r} holds no .json file", "check the path")


class BundleReader:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self._settings = settings
        self._warn = warn

    @cached_property
    def _keys(self) -> tuple[bytes, ...]:
        return master_keys(self._settings)

    def read(self, path: Path) -> Bundle:
        data = read_file(path, MAX_BUNDLE_BYTES, "The bundle")
        if (recipient := sealed_to(data)) is None:
            return parse_bundle(data)
        bundle = parse_bundle(unseal(data, self._keys))
        if recipient != public_key_of(self._keys[0]):
            self._warn(
                f"{bundle.name}'s bundle is sealed to an earlier master key; "
                "give them the new 'sendlater keys public' for their next renewal."
            )
        return bundle
