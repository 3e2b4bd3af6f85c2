"""Talking to the holder during enrolment. All of it goes to standard error, which leaves `--json` alone."""

import os
import select
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import segno

from dispatch.enrolment.recovery_key import WORD_COUNT, words_in
from dispatch.enrolment.requests import AGAIN
from dispatch.errors import BadInput, SendlaterError
from worker.cli.terminal import plain, warn

_LONGEST_ANSWER = 8192
_LOCAL_MODES = 3
_PAUSE_IN_A_PASTE = 0.3
_QR_BORDER = 2


class Terminal:
    def tell(self, text: str) -> None:
        for line in text.split("\n"):
            warn(line)

    def show_qr(self, link: str) -> None:
        # The typed code does as well where the link is too long, or the terminal lacks block characters.
        with suppress(segno.DataOverflowError, UnicodeEncodeError):
            "█▀▄".encode(sys.stderr.encoding or "utf-8")
            symbol = segno.make_qr(link, error="L")
            width, _ = symbol.symbol_size(border=_QR_BORDER)
            if sys.stderr.isatty() and 0 < os.get_terminal_size(sys.stderr.fileno()).columns < width:
                warn(f"For a QR code, widen this window to {width} columns, press Ctrl-C and {AGAIN}.")
            else:
                symbol.terminal(sys.stderr, border=_QR_BORDER, compact=True)
                warn("Your app can scan this in place of the code.")

    def confirm(self, question: str) -> bool:
        while (answer := self.ask(f"{question} [y/n]").lower()) not in ("y", "yes", "n", "no"):
            warn("Answer y or n.")
        return answer.startswith("y")

    def ask(self, question: str) -> str:
        print(plain(question), end=" ", file=sys.stderr, flush=True)
        try:
            line = sys.stdin.readline(_LONGEST_ANSWER + 1)
        except UnicodeDecodeError:
            raise BadInput("That answer is not text in this terminal's encoding", f"{AGAIN}") from None
        if not (line and sys.stdin.isatty()):
            warn("")
        if not line:
            raise SendlaterError("The input ended before the question was answered", f"{AGAIN} in a terminal")
        if len(line) > _LONGEST_ANSWER:
            raise BadInput(f"An answer has at most {_LONGEST_ANSWER} characters", f"{AGAIN}")
        return line.strip()

    def ask_recovery_key(self) -> str:
        with _unechoed():
            typed = line = self.ask(f"Recovery Key ({WORD_COUNT} words, hidden):")
            while (count := len(words_in(typed))) < WORD_COUNT and (line or _is_still_pasting()):
                line = self.ask(f"({count} so far; go on, or press Enter)")
                typed += f" {line}"
        return typed


def _is_still_pasting() -> bool:
    return sys.stdin.isatty() and bool(select.select([sys.stdin], [], [], _PAUSE_IN_A_PASTE)[0])


@contextmanager
def _unechoed() -> Iterator[None]:
    """`getpass` reads one line. Of words pasted on several, it would echo the rest or leave them to the shell."""
    if not sys.stdin.isatty():
        yield
        return
    usual, hidden = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    hidden[_LOCAL_MODES] = hidden[_LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
    termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, hidden)
    try:
        yield
        while _is_still_pasting() and sys.stdin.readline(_LONGEST_ANSWER):
            pass
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)
