"""ONVIF's requests: SOAP, signed with a token that bears the camera's own time, or else with HTTP's Digest."""

import base64
import hashlib
import secrets
import time
from datetime import UTC, datetime
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from roundsman.cameras.camera import NO_LOGIN, WRONG_LOGIN, CameraError, Fault
from roundsman.cameras.documents import MAX_DOCUMENT_BYTES, parse, text
from roundsman.cameras.session import Session
from roundsman.cameras.settings import CameraSettings

DEVICE = "http://www.onvif.org/ver10/device/wsdl"
MEDIA = "http://www.onvif.org/ver10/media/wsdl"
MEDIA2 = "http://www.onvif.org/ver20/media/wsdl"
PTZ = "http://www.onvif.org/ver20/ptz/wsdl"
CLOCK_KEPT_S = 10.0  # a camera that restarts without a time server comes back with another time
REFUSALS = ("notauthorized", "failedauthentication", "invalidsecurity", "unsupportedsecuritytoken", "messageexpired")

_OASIS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
_ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?><s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" '
    'xmlns:tt="http://www.onvif.org/ver10/schema">{header}<s:Body><{name} xmlns="{service}">{fields}</{name}>'
    "</s:Body></s:Envelope>"
)
_TOKEN = (
    f'<s:Header><Security xmlns="{_OASIS}-wssecurity-secext-1.0.xsd"><UsernameToken><Username>{{username}}</Username>'
    f'<Password Type="{_OASIS}-username-token-profile-1.0#PasswordDigest">{{digest}}</Password>'
    f'<Nonce EncodingType="{_OASIS}-soap-message-security-1.0#Base64Binary">{{nonce}}</Nonce>'
    f'<Created xmlns="{_OASIS}-wssecurity-utility-1.0.xsd">{{created}}</Created></UsernameToken></Security></s:Header>'
)


class DeclinedError(CameraError):
    """The camera understood, and cannot or will not."""


class _NotLetInError(CameraError):
    def __init__(self) -> None:
        super().__init__(f"{WRONG_LOGIN}; ONVIF often has users of its own", Fault.REFUSED)


class Soap:
    """Older cameras take only the token, and newer ones only Digest. ONVIF asks that no request bears both."""

    def __init__(self, settings: CameraSettings, session: Session, device_url: str) -> None:
        self._settings, self._session, self._device_url = settings, session, device_url
        self._camera_time = 0.0
        self._asked = -float("inf")
        self._by_token, self._refused_both = True, False

    def call(self, url: str, service: str, name: str, deadline: float, fields: str = "") -> Element:
        """The answer's body. `fields` is XML, with its text already escaped."""
        try:
            return self._signed(url, service, name, deadline, fields)
        except CameraError as error:
            if error.fault is not Fault.REFUSED:
                raise
            cost_a_password = self._by_token or not isinstance(error, _NotLetInError)
            self._by_token = not self._by_token
            if self._refused_both and cost_a_password:  # the other way can wait for the next try, lest it lock us out
                raise
        try:
            return self._signed(url, service, name, deadline, fields)
        except CameraError as error:
            if error.fault is Fault.REFUSED:
                self._by_token, self._refused_both = not self._by_token, True
            raise

    def command(self, url: str, service: str, name: str, deadline: float, fields: str) -> None:
        """A call that acts, right after one that the login was good for. A refusal is then of the user's level."""
        try:
            self._signed(url, service, name, deadline, fields)
        except CameraError as error:
            if error.fault is not Fault.REFUSED:
                raise
            raise DeclinedError("this user may not turn the camera; ONVIF wants the level Operator for that") from None

    def _signed(self, url: str, service: str, name: str, deadline: float, fields: str) -> Element:
        if (username := self._settings.username) is not None:
            header = self._token(username, deadline) if self._by_token else ""
            return self._post(url, service, name, deadline, fields, header, signs_in=not self._by_token)
        try:
            return self._post(url, service, name, deadline, fields)
        except _NotLetInError:
            raise CameraError(NO_LOGIN) from None

    def _token(self, username: str, deadline: float) -> str:
        if time.monotonic() > self._asked + CLOCK_KEPT_S:
            self._camera_time, self._asked = self._ask_time(deadline), time.monotonic()
        created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._camera_time + time.monotonic() - self._asked))
        nonce = secrets.token_bytes(16)
        digest = hashlib.sha1(nonce + f"{created}{self._settings.secret() or ''}".encode()).digest()
        encoded = {"digest": base64.b64encode(digest).decode(), "nonce": base64.b64encode(nonce).decode()}
        return _TOKEN.format(username=escape(username), created=created, **encoded)

    def _ask_time(self, deadline: float) -> float:
        try:
            body = self._post(self._device_url, DEVICE, "GetSystemDateAndTime", deadline)
            year, month, day, hour, minute, second = (
                int(text(body, f".//UTCDateTime/*/{name}"))
                for name in ("Year", "Month", "Day", "Hour", "Minute", "Second")
            )
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
        except (DeclinedError, _NotLetInError, ValueError, OverflowError):  # it should tell anyone, but may not
            return time.time()

    def _post(
        self,
        url: str,
        service: str,
        name: str,
        deadline: float,
        fields: str = "",
        header: str = "",
        *,
        signs_in: bool = False,
    ) -> Element:
        envelope = _ENVELOPE.format(header=header, name=name, service=service, fields=fields).encode()
        kind = f'application/soap+xml; charset=utf-8; action="{service}/{name}"'
        with self._session.request("POST", url, deadline, envelope, kind, signs_in=signs_in) as answer:
            data = answer.read(MAX_DOCUMENT_BYTES)
        if answer.status == 401:
            raise _NotLetInError
        if b"Envelope" not in data:
            if answer.status == 403:
                answer.check()
            raise DeclinedError(
                f"the camera does not answer ONVIF at this address (HTTP {answer.status}); "
                "switch ONVIF on in its settings, and check the port"
            )
        body = parse(data)
        if (fault := body.find("Body/Fault")) is None:
            answer.check()
            return body
        said = " ".join(" ".join(fault.itertext()).split())
        if any(word in said.replace(" ", "").lower() for word in REFUSALS):
            raise _NotLetInError
        raise DeclinedError(f"the camera declines {name}: {(text(fault, 'Reason/Text') or said)[:200]}")
