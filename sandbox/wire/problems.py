"""Refusals, as the RFC 9457 problem documents that a Station answers with."""

from typing import Any

from uuid6 import uuid7


class Refusal(Exception):
    """Ends a request at the first check that fails, so a handler reads as its checks in order."""

    def __init__(
        self, status: int, code: str, detail: str = "", /, *, retry_after: str | None = None, **extras: Any
    ) -> None:
        super().__init__(f"{status} {code}: {detail}")
        self.status = status
        self.code = code
        self.detail = detail
        self.retry_after = retry_after
        self.extras = extras

    def document(self) -> dict[str, Any]:
        title = self.code.replace("_", " ").capitalize()
        return {
            "type": f"https://arkret.org/problems/{self.code}",
            "title": title,
            "status": self.status,
            "detail": self.detail or title,
            "instance": f"ak:request:{uuid7()}",
            **self.extras,
        }


def violation(detail: str, **extras: Any) -> Refusal:
    return Refusal(422, "schema_violation", detail, **extras)
