"""Numbers that the plant gives the site, such as a line's current or that a wash-down is on."""

from pydantic import Field

from roundsman.settings import Duration, Login


class SignalSettings(Login):
    max_age: Duration = Field(60.0, gt=0)
    """A value older than this is not believed."""
