import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

# Node 18 needs the first flag for a global `crypto`, and later versions accept it.
_NODE = ("node", "--experimental-global-webcrypto", "--no-warnings")
_INSTALL = (
    "npm",
    "install",
    "--prefer-offline",
    "--ignore-scripts",
    "--no-package-lock",
    "--no-audit",
    "--no-fund",
)


def _unavailable(message):
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


@pytest.fixture(scope="session")
def _installed(tmp_path_factory):
    """A copy of this folder's JavaScript, with the packages that package.json pins."""
    if not (shutil.which("node") and shutil.which("npm")):
        _unavailable("Node.js is not installed; get it with `apt install nodejs npm` or `brew install node`")
    folder = tmp_path_factory.mktemp("node")
    for source in Path(__file__).parent.glob("*.js*"):
        shutil.copy(source, folder)
    done = subprocess.run(_INSTALL, cwd=folder, capture_output=True, text=True, timeout=150, check=False)
    if done.returncode:
        _unavailable(f"npm could not install ts-mls:\n{done.stderr}")
    return folder


@pytest.fixture
def ts_mls(_installed):
    """Calls a command of members.js. Arguments that are bytes are sent as hex."""
    with subprocess.Popen(
        [*_NODE, "members.js"], cwd=_installed, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:

        def call(command, **options):
            print(json.dumps({"command": command, **options}, default=bytes.hex), file=node.stdin, flush=True)
            answer = json.loads(node.stdout.readline() or '{"error": "node ended"}')
            if "error" in answer:
                raise RuntimeError(answer["error"])
            return answer["result"]

        yield call
        node.kill()
