"""Builds a wheel that installs one package, so that an application's own `worker` or `dispatch` never meets ours.

In the wheel the internal packages lie inside `sendlater`, and their imports say so. The checkout keeps them at its
top, because mypy and import-linter cannot follow a remapped package. Source therefore imports an internal module
only with `from`, and never spells one's name in a string.
"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_INTERNAL = ("dispatch", "persistence", "sandbox", "worker")
_INTERNAL_IMPORT = re.compile(rf"^( *from )(?=({'|'.join(_INTERNAL)})(\.\w+)* import )", re.MULTILINE)
# For `celery -A worker.app`. With no `__init__.py` beside it, it gives way to any other module named `worker`.
_CELERY_APP = "worker/app.py"


class NestInternalPackages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = TemporaryDirectory()
        if version == "editable":
            return
        for package in ("sendlater", *_INTERNAL):
            for source in Path(self.root, package).rglob("*"):
                path = source.relative_to(self.root).as_posix()
                if source.is_file() and not self.build_config.path_is_excluded(path):
                    _copy(source, copy := Path(self._folder.name, path))
                    is_nested = package in _INTERNAL and path != _CELERY_APP
                    build_data["force_include"][str(copy)] = f"sendlater/{path}" if is_nested else path

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()


def _copy(source: Path, target: Path) -> None:
    data = source.read_bytes()
    if source.suffix == ".py":
        data = _INTERNAL_IMPORT.sub(r"\1sendlater.", data.decode()).encode()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(data)
