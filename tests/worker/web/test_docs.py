"""The page on HTTP is held to the server."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.web import refusal
from worker.web.app import create_app
from worker.web.door import Door
from worker.web.openapi import endpoints

CHECKOUT = Path(__file__).parents[3]
PAGE = (CHECKOUT / "docs" / "http.md").read_text(encoding="utf-8")


def documents(text):
    decoder = json.JSONDecoder()
    while text := text.lstrip():
        document, end = decoder.raw_decode(text)
        yield document
        text = text[end:]


@pytest.mark.system
def test_the_curl_examples_run_one_after_another(api, rig):
    script = "".join(re.findall(r"^```sh\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
    command = f'sendlater() {{ {shlex.quote(sys.executable)} -m worker "$@"; }}\n'
    ran = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command + script.replace("http://127.0.0.1:8480", api.url)],
        env=os.environ | {"no_proxy": "*"},
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stdout + ran.stderr
    moved, agenda, cancelled, skipped, channel, reminder, bulk, page = documents(ran.stdout)
    assert moved["due_at"].endswith(":30:00.000Z")
    assert [item["text"] for item in agenda["items"]] == ["The new issue is out."]
    assert (cancelled["id"], cancelled["state"]) == (moved["id"], "cancelled")
    assert skipped["skipped"]["due_at"] < skipped["next"]["due_at"]
    assert channel["secret"].startswith("whsec_")
    assert [(item["id"], item["state"]) for item in bulk["items"]] == [(reminder["id"], "cancelled")]
    assert page["items"]
    assert page["next_cursor"] is None


def test_the_page_lists_every_route_with_whose_token_it_takes():
    rows = re.findall(r"^\| (`[A-Z]+ /v1.*?) \| (\w+) \|", PAGE, re.MULTILINE)
    listed = {
        re.sub(r"{\w+}", "{}", route): who for cell, who in rows for route in re.findall("`(.*?)`", cell)
    }
    served = {
        f"{method} {re.sub(r'{[a-z_]+}', '{}', path)}": access.rule(method).roles
        for method, path, access in endpoints(create_app(Door(None, None, None, None), None))
        if path.startswith("/v1/")
    }

    assert listed == {route: "any" if len(roles) > 1 else roles[0] for route, roles in served.items()}


def test_the_page_lists_the_metrics_and_no_id_becomes_a_label(api):
    assert refusal(api.get("/v1/deliveries/some-id")) == refusal(api.get("/some-id")) == (404, "not_found")
    served = api.get("/metrics").text

    kinds = {
        pair for pair in re.findall(r"^# TYPE (\S+) (\w+)", served, re.MULTILINE) if "_created" not in pair[0]
    }
    assert kinds == set(re.findall(r"^\| `(sendlater_\w+)` \| (\w+) ", PAGE, re.MULTILINE))
    assert 'requests_total{route="GET /v1/deliveries/{delivery_id}",status="404"} 1' in served
    assert "some-id" not in served
