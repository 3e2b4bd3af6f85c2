"""The holder, as enrolment talks to them."""

from typing import Protocol


class Person(Protocol):
    def tell(self, text: str) -> None: ...

    def show_qr(self, link: str) -> None: ...

    def confirm(self, question: str) -> bool: ...

    def ask(self, question: str) -> str: ...

    def ask_recovery_key(self) -> str:
        """Never echoed."""
