"""From a validation error to words."""

from typing import NamedTuple

from pydantic import ValidationError

from dispatch.errors import BadInput


class Fault(NamedTuple):
    """The first thing that pydantic refused, without the value, which may be a secret."""

    path: tuple[str, ...]
    kind: str
    why: str

    @classmethod
    def of(cls, error: ValidationError) -> "Fault":
        first = error.errors(include_input=False)[0]
        why = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        return cls(tuple(map(str, first["loc"])), first["type"], why)

    def refusal(self, subject: str, remedy: str = "") -> BadInput:
        cause = f"{subject} is not valid"
        return BadInput(f"{cause} ({self.why})", remedy) if remedy else BadInput(cause, self.why)
