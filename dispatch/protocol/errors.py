class ProtocolError(ValueError):
    """A value breaks an Arkret rule. The message names the rule and never quotes private text."""

    def __init__(self, message: str, code: str = "schema_violation") -> None:
        super().__init__(message)
        self.code = code
