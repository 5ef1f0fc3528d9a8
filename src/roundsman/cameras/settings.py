"""A camera's table in `site.toml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from roundsman.cameras.addresses import check_address, scheme_of, shown, split_login
from roundsman.settings import AnyCase, Duration, Login

Wait = Annotated[Duration, Field(gt=0, le=3600)]


class CameraSettings(Login):
    """A login typed into `url` is moved to `username` and `password`."""

    url: str = Field(repr=False, max_length=4096)
    """http(s)://, rtsp(s)://, onvif(s)://, usb://, genicam://, a folder, or "posted" for pictures sent to the API."""
    timeout: Wait = 5.0
    """The longest wait for a frame."""
    frozen_after: Duration = 60.0
    """A picture that stays exactly the same for this long is frozen; 0 for never."""
    retry_refused_after: Wait = 60.0
    """The first wait after a refused password. The second is 5 times as long, and the rest 31 times."""

    verify_tls: bool = True
    """Whether an encrypted camera must prove who it is."""
    ca_file: str | None = None
    """The certificate (PEM) of the authority that signed the camera's."""
    certificate_file: str | None = None
    """The camera's own certificate (PEM), trusted whatever name it bears."""

    latency: Annotated[Duration, Field(le=60)] = 0.2
    """Streams: how long a frame takes from the lens to here. Frames that come sooner after the asking are older."""
    profile: str | None = None
    """ONVIF: the media profile, by name or token. Otherwise the one with the largest picture."""
    prefer: Annotated[Literal["snapshot", "stream"], AnyCase] = "snapshot"
    """ONVIF: which to use where the camera offers both."""
    move_timeout: Wait = 20.0
    """The longest wait for a pan-tilt-zoom camera to reach a preset and settle."""
    written_after: Wait = 1.0
    """Folders: a file counts as written once it has not changed for this long."""
    features: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """GenICam features, or a USB camera's FFmpeg options, set in this order on connecting."""

    @model_validator(mode="before")
    @classmethod
    def _take_login_from_url(cls, typed: Any) -> Any:
        if not isinstance(typed, dict) or not isinstance(typed.get("url"), str):
            return typed
        url, username, password = split_login(typed["url"].strip())
        if password is not None and (typed.get("password") is not None or typed.get("password_env")):
            raise ValueError("give the password in url or beside it, not both")
        if username and typed.get("username") not in (None, username):
            raise ValueError("url and username name different users")
        found = {"url": url, "username": username, "password": password}
        return typed | {key: value for key, value in found.items() if value is not None}

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        check_address(url)
        return "posted" if url.lower() == "posted" else url

    @model_validator(mode="after")
    def _trusts_in_one_way(self) -> Self:
        if bool(self.ca_file) + bool(self.certificate_file) + (not self.verify_tls) > 1:
            raise ValueError("give only one of ca_file, certificate_file and verify_tls = false")
        return self

    @field_serializer("url", when_used="json")
    def _shown(self, url: str) -> str:
        return shown(url)

    @property
    def shown_url(self) -> str:
        """For messages and pages: some makes take a password in the query, and `url` keeps that."""
        return shown(self.url)

    @property
    def scheme(self) -> str:
        """A key of `KINDS`."""
        return scheme_of(self.url)

    @property
    def pushes(self) -> bool:
        return self.scheme in ("folder", "posted", "genicam")
