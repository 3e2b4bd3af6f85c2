"""A real HTTP server on a rig's database, and clients for it."""

import html
import re
from contextlib import ExitStack

import requests

from worker.web.server import serving_in_thread


class Api(requests.Session):
    """Takes paths in place of URLs, and follows no redirect."""

    def __init__(self, url, secret=None):
        super().__init__()
        self.url, self.trust_env = url, False
        if secret is not None:
            self.headers["Authorization"] = f"Bearer {secret}"

    def request(self, method, url, **options):
        return super().request(
            method,
            self.url + url.removeprefix(self.url),
            **{"timeout": 60, **options, "allow_redirects": False},
        )

    def succeed(self, method, path, status=200, **options):
        """The document of a request that has to succeed."""
        reply = self.request(method, path, **options)
        assert reply.status_code == status, reply.text
        return reply.json()

    def schedule(self, text="hello", strand="General", at="in 1h", **members):
        return self.succeed(
            "POST", "/v1/messages", 201, json={"text": text, "strand": strand, "at": at, **members}
        )


class Session(Api):
    """Asks for the console's pages as a browser does that is signed in, but runs no script."""

    def __init__(self, url, secret):
        super().__init__(url)
        reply = super().request("POST", "/console/sign-in", data={"token": secret})
        assert reply.status_code == 303, reply.text
        self.csrf = re.search(
            r'name="csrf" value="(\w+)"', self.get(self.get("/console").headers["Location"]).text
        )[1]

    def request(self, method, path, data=None, **options):
        form = {"csrf": self.csrf, **(data or {})} if method == "POST" else None
        return super().request(method, path, data=form, **options)

    def submit(self, path, **fields):
        """The page that a form which has to succeed leads to."""
        reply = self.post(path, data=fields)
        assert reply.status_code == 303, (
            re.findall(r'role="alert".*?</p>', reply.text, re.DOTALL) or reply.text
        )
        return self.get(reply.headers["Location"])


class Web(ExitStack):
    def __init__(self, rig, **settings):
        """`settings` are laid over the rig's, as values of `Settings`."""
        super().__init__()
        self.rig = rig
        self.url = self.enter_context(
            serving_in_thread(rig.settings.model_copy(update=settings), ("127.0.0.1", 0))
        )

    def token(self, holder, **options):
        """The secret of a new token, which without a holder is an operator's."""
        return self.rig.client.create_token(holder, **options)[1]

    def client(self, secret=None):
        return self.enter_context(Api(self.url, secret))

    def sign_in(self, secret):
        return self.enter_context(Session(self.url, secret))


def said_on(reply):
    """A page's words, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def refusal(reply):
    """The status and the code of a problem document."""
    assert reply.headers["Content-Type"] == "application/problem+json", reply.text
    return reply.status_code, reply.json()["code"]
