"""Whether a Station answers, as far as one process's own requests show."""

_FAILURES_IN_A_ROW = 3


class Health:
    def __init__(self) -> None:
        self.has_news = False
        self._failures = 0
        self._reason: str | None = None

    def note_answer(self) -> None:
        self.has_news, self._failures, self._reason = True, 0, None

    def note_failure(self, reason: str) -> None:
        self._failures += 1
        if self._failures >= _FAILURES_IN_A_ROW:
            self.has_news, self._reason = True, reason

    def report(self) -> str | None:
        """Returns why the Station is down, or None if it is up."""
        self.has_news = False
        return self._reason
