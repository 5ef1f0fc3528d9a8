"""One simulated camera: its pictures, its login and its faults."""

import base64
import hashlib
import re
import secrets
import time
from dataclasses import dataclass, field
from typing import Literal

from roundsman.demo.cameras.pictures import Picture, Pictures, encode, pick
from roundsman.demo.cameras.turret import Turret

# drop: closes the connection. hang: never answers. trickle: a byte at a time. rubbish: random bytes for a picture.
# cut-off: half of a picture. frozen: the last picture again. password: refuses every login, and counts them.
Fault = Literal["drop", "hang", "trickle", "rubbish", "cut-off", "frozen", "password"]

WRONG_PASSWORDS_TO_LOCK = 5


@dataclass(eq=False)
class SimulatedCamera:
    address: str  # host, port and the camera's own prefix
    pictures: Pictures
    username: str = "viewer"
    password: str = field(default_factory=lambda: secrets.token_urlsafe(9), repr=False)
    auth: Literal["digest", "digest-sha256", "basic"] | None = "digest"
    opaque: str = "5f3a"  # Digest wants it back, even if it is empty
    fault: Fault | None = None
    turret: Turret | None = None
    temperature_bytes: Literal[2, 4] = 4
    lock_out_s: float = 1800.0
    clock_skew_s: float = 0.0  # ONVIF
    stream_url: str | None = None  # an RTSP address for ONVIF to give out
    gives_snapshots: bool | Literal["dead address"] = True  # through ONVIF
    onvif_logins: tuple[Literal["token", "digest"], ...] = ("token", "digest")
    onvif_media: tuple[Literal[1, 2], ...] = (1, 2)  # with only the older service, it does not know GetServices either
    hides_clock: bool = False  # ONVIF: against the standard, it wants a login for its time
    may_turn: bool = True  # ONVIF: whether its user is an operator
    scheme: str = "http"

    requests: int = 0  # challenges included
    frames_sent: int = 0
    wrong_passwords: int = 0  # in a row
    locked_until: float = 0.0  # on the monotonic clock
    nonce: str = field(default_factory=lambda: secrets.token_hex(16))
    _last: Picture | None = None

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.address}/ISAPI/Streaming/channels/101/picture"

    @property
    def thermal_url(self) -> str:
        return f"{self.scheme}://{self.address}/ISAPI/Thermal/channels/2/thermometry/jpegPicWithAppendData?format=json"

    @property
    def mjpeg_url(self) -> str:
        return f"{self.scheme}://{self.address}/ISAPI/Streaming/channels/102/httpPreview"

    @property
    def onvif_url(self) -> str:
        return f"{self.scheme.replace('http', 'onvif')}://{self.address}/onvif/device_service"

    @property
    def locked(self) -> bool:
        return time.monotonic() < self.locked_until

    @property
    def challenge(self) -> str:
        if self.auth == "basic":
            return 'Basic realm="IP Camera"'
        algorithm = "SHA-256" if self.auth == "digest-sha256" else "MD5"
        return (
            f'Digest qop="auth", realm="IP Camera", nonce="{self.nonce}", opaque="{self.opaque}", algorithm={algorithm}'
        )

    def frame(self) -> tuple[str, bytes]:
        """The content type and body of the next frame."""
        if self.fault != "frozen" or self._last is None:
            self._last = pick(self.pictures, self.frames_sent)
        self.frames_sent += 1
        kind, body = encode(self._last, depth=self.temperature_bytes, frozen=self.fault == "frozen")
        if self.fault == "rubbish":
            return kind, b"\0" + secrets.token_bytes(2000)
        return kind, body[: len(body) // 2] if self.fault == "cut-off" else body

    def lets_in(self, method: str, path: str, authorization: str | None) -> bool:
        if self.auth is None and self.fault != "password":
            return True
        if authorization is None:
            return False
        if self.auth == "basic":
            login = base64.b64encode(f"{self.username}:{self.password}".encode()).decode()
            return self.count_login(authorization == f"Basic {login}")
        given = {
            key: quoted or bare for key, quoted, bare in re.findall(r'(\w+)=(?:"([^"]*)"|([^, ]*))', authorization)
        }
        if given.get("nonce", self.nonce) != self.nonce:
            return False  # out of date, which is no wrong password

        def digest(*words: str) -> str:
            return hashlib.new(
                "sha256" if self.auth == "digest-sha256" else "md5", ":".join(words).encode()
            ).hexdigest()

        secret, asked = digest(self.username, "IP Camera", self.password), digest(method, path)
        right = digest(secret, self.nonce, given.get("nc", ""), given.get("cnonce", ""), "auth", asked)
        return self.count_login(
            (given.get("response"), given.get("uri"), given.get("opaque")) == (right, path, self.opaque)
        )

    def count_login(self, right: bool) -> bool:
        """Whether to let in one whose password was, or was not, right."""
        if self.locked:
            return False
        right &= self.fault != "password"
        self.wrong_passwords = 0 if right else self.wrong_passwords + 1
        if self.wrong_passwords >= WRONG_PASSWORDS_TO_LOCK:
            self.locked_until, self.wrong_passwords = time.monotonic() + self.lock_out_s, 0
        return right
