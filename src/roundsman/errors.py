"""Errors whose message is written for the user."""

OWN_FAULT = "a fault in Roundsman itself; its log has the details"


class RoundsmanError(Exception):
    """Something that the user can put right. The message is one line, and names the file and the cause."""


class UnreadableError(RoundsmanError):
    """A file, or one frame of it, that cannot be decoded."""

    def __init__(self, source: str, cause: str, frame: int = 0) -> None:
        super().__init__(f"{source}: {cause}")
        self.source = source
        self.cause = cause
        self.frame = frame


class NotFoundError(RoundsmanError):
    """There is no such point, alarm, picture or user."""


class BusyError(RoundsmanError):
    """It cannot be done now, and may be tried again."""
