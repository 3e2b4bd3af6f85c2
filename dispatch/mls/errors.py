class MlsError(ValueError):
    """Input is malformed, unsupported or invalid. The reason is a fixed phrase that never quotes the input."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def require(condition: object, reason: str) -> None:
    if not condition:
        raise MlsError(reason)
