"""What every section of `site.toml` shares: strict keys, durations and sizes as people type them, and passwords."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

SECONDS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400.0),
    **dict.fromkeys(("y", "year", "years"), 365 * 86400.0),
}
LONGEST_S = 100 * SECONDS["y"]
_AMOUNT = re.compile(r"(\d+(?:\.\d*)?|\.\d+) *([a-z]+) *")


def parse_duration(typed: Any) -> float:
    """Seconds, from a number of them or from text such as '2s', '10 min' or '1h30m'."""
    text = str(typed).strip().lower()[:100]
    text += "s" * text[-1:].isdigit() * text.replace(".", "", 1).isdigit()
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in SECONDS for _, unit in amounts):
        raise ValueError(f'"{typed}" is not a duration; write it like "500ms", "2s", "10m", "1.5h" or "30d"')
    return sum(float(number) * SECONDS[unit] for number, unit in amounts)


def format_duration(seconds: float) -> str:
    """The reverse of `parse_duration`, in the largest unit that gives a whole number."""
    unit = next((unit for unit in "dhm" if seconds and seconds % SECONDS[unit] == 0), "s")
    return f"{seconds / SECONDS[unit]:.10g}{unit}"


def _folded(typed: Any) -> Any:
    return typed.strip().lower() if isinstance(typed, str) else typed


AnyCase = BeforeValidator(_folded)  # for a choice among fixed words
Duration = Annotated[float, BeforeValidator(parse_duration, json_schema_input_type=str | float), Field(le=LONGEST_S)]
Priority = Annotated[Literal["low", "medium", "high", "critical"], AnyCase]
PRIORITIES: tuple[Priority, ...] = ("low", "medium", "high", "critical")


class Section(BaseModel):
    """One table of `site.toml`. A docstring under a field describes it to users."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, hide_input_in_errors=True
    )


class Login(Section):
    """A section that signs in somewhere."""

    username: str | None = None
    password: SecretStr | None = None
    """Better given by `password_env`, so that the file can be shared."""
    password_env: str | None = None
    """The environment variable that holds the password."""

    @model_validator(mode="after")
    def _has_one_password(self) -> Self:
        if self.password is not None and self.password_env:
            raise ValueError("give password or password_env, not both")
        return self

    def secret(self, environment: Mapping[str, str] = os.environ) -> str | None:
        """The password. Raises KeyError if its variable is not set, which loading a site has already ruled out."""
        if self.password_env:
            return environment[self.password_env]
        return None if self.password is None else self.password.get_secret_value()
