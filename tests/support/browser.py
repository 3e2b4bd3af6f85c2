"""Headless Chromium, through ChromeDriver's HTTP API."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
from contextlib import contextmanager

import pytest

from tests.support.waiting import wait_until

CHROMIUM = ("chromium", "chromium-browser", "google-chrome")
ONLY_LOOPBACK = ("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
_FLAGS = (
    *ONLY_LOOPBACK,
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,1000",
)
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _call(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with _DIRECT.open(request, timeout=90) as reply:
        return json.load(reply)["value"]


class Browser:
    def __init__(self, url):
        self._url = url

    def open(self, path):
        self.visit(path.as_uri())

    def visit(self, url):
        self.complaints()
        _call(f"{self._url}/url", {"url": url})

    def evaluate(self, expression, *arguments):
        return _call(f"{self._url}/execute/sync", {"script": f"return {expression}", "args": arguments})

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector)

    def text(self, selector):
        [text] = self.texts(selector)
        return text

    def count(self, selector):
        return self.evaluate("document.querySelectorAll(arguments[0]).length", selector)

    def click(self, selector):
        _call(f"{self._element(selector)}/click", {})

    def press(self, selector, keys):
        _call(f"{self._element(selector)}/value", {"text": keys})

    def complaints(self):
        """Errors, and refusals by the page's policy, since the last call."""
        return [entry["message"] for entry in _call(f"{self._url}/se/log", {"type": "browser"})]

    def _element(self, selector):
        [reference] = _call(f"{self._url}/element", {"using": "css selector", "value": selector}).values()
        return f"{self._url}/element/{reference}"


def installed(*names):
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        message = "Chromium is not installed; get it with apt-get install chromium chromium-driver"
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(message, pytrace=False)
        pytest.skip(message)
    return path


@contextmanager
def open_browser(folder):
    chromium, driver = installed(*CHROMIUM), installed("chromedriver")
    # Chromium does not start as root with its sandbox on.
    flags = [*_FLAGS, f"--user-data-dir={folder / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    log = folder / "driver.log"
    with log.open("wb") as out:
        process = subprocess.Popen([driver, "--port=0"], stdout=out, stderr=out, start_new_session=True)
    try:
        started = wait_until(lambda: re.search(r"successfully on port (\d+)", log.read_text()), 60)
        wanted = {
            "goog:chromeOptions": {"binary": chromium, "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
        }
        sessions = f"http://127.0.0.1:{started[1]}/session"
        yield Browser(f"{sessions}/{_call(sessions, {'capabilities': {'alwaysMatch': wanted}})['sessionId']}")
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
