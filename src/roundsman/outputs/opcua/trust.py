"""The server's own certificate, and whom it lets in."""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import logging
import secrets
import socket
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto import cert_gen
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.user_managers import UserManager
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.outputs.opcua.subscriptions import Subscriptions
from roundsman.outputs.settings import OpcUaSettings

log = logging.getLogger(__name__)

VALID_DAYS = 20 * 365  # nobody is there to renew it, and a client trusts this very certificate
MOST_REJECTED = 20
LONGEST_NAME_BYTES = 64  # in a certificate's subject


class Identity:
    """Made on first use. A plant's own certificate and key may be put in their place."""

    def __init__(self, folder: Path, settings: OpcUaSettings, organisation: str) -> None:
        self.certificate_file, self.key_file = folder / "server.der", folder / "server-key.pem"
        if not self.certificate_file.exists():
            self._make(settings, organisation)
        try:
            self.certificate = _certificate(self.certificate_file.read_bytes())
            self.key = load_pem_private_key(self.key_file.read_bytes(), None)
            names = self.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            self.uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        except OSError as error:
            raise RoundsmanError(f"{error.filename}: cannot be read: {error.strerror}") from error
        except (ValueError, TypeError, IndexError, x509.ExtensionNotFound):
            raise RoundsmanError(
                f"{self.certificate_file}: must be a certificate with an application URI, and have its unencrypted key "
                "beside it; delete it to have a new one made"
            ) from None
        if self.key.public_key() != self.certificate.public_key():
            raise RoundsmanError(f"{self.key_file}: is not the key of {self.certificate_file.name}")

    def _make(self, settings: OpcUaSettings, organisation: str) -> None:
        machine = socket.gethostname().encode("idna").decode()
        names: list[x509.GeneralName] = [
            x509.UniformResourceIdentifier(f"urn:{machine}:roundsman:{secrets.token_hex(4)}")
        ]
        for host in dict.fromkeys((machine, "localhost", settings.own_host)):
            try:
                names.append(x509.IPAddress(ipaddress.ip_address(host)))
            except ValueError:
                names.append(x509.DNSName(host.encode("idna").decode()))
        key, uses = cert_gen.generate_private_key(), [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        subject = {"organizationName": organisation.encode()[:LONGEST_NAME_BYTES].decode(errors="ignore") or "-"}
        made = cert_gen.generate_self_signed_app_certificate(key, "Roundsman", subject, names, uses, VALID_DAYS)
        with replacing(self.key_file, private=True) as file:
            file.write(cert_gen.dump_private_key_as_pem(key))
        with replacing(self.certificate_file) as file:
            file.write(made.public_bytes(Encoding.DER))


class Doorkeeper(UserManager):  # type: ignore[misc]
    """Those who are let in can only read."""

    def __init__(self, folder: Path, settings: OpcUaSettings, identity: Identity | None) -> None:
        self._settings, self._identity = settings, identity
        self._trusted, self._rejected = folder / "trusted", folder / "rejected"
        if identity:
            self._trusted.mkdir(exist_ok=True)

    def get_user(
        self, iserver: InternalServer, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        """The certificate is that of the secure channel. A plain channel, which is open for discovery, has none."""
        if self._identity is None:
            return User(UserRole.User)
        if not certificate:
            raise ServiceError(ua.StatusCodes.BadSecurityModeInsufficient)
        if self._settings.username:
            given, wanted = repr((username, password)), repr((self._settings.username, self._settings.secret()))
            return User(UserRole.User, username) if hmac.compare_digest(given.encode(), wanted.encode()) else None
        if not self._trusts(shown := _certificate(certificate)):
            self._set_aside(shown)
            raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)
        if not shown.not_valid_before_utc <= datetime.now(UTC) <= shown.not_valid_after_utc:
            raise ServiceError(ua.StatusCodes.BadCertificateTimeInvalid)
        return User(UserRole.User)

    def _trusts(self, shown: x509.Certificate) -> bool:
        for path in self._trusted.glob("*"):
            with suppress(OSError, ValueError):
                if _certificate(path.read_bytes()) == shown:
                    return True
        return self._identity is not None and shown == self._identity.certificate

    def _set_aside(self, shown: x509.Certificate) -> None:
        data = shown.public_bytes(Encoding.DER)
        path = self._rejected / f"{hashlib.sha1(data).hexdigest()}.der"  # the thumbprint that OPC UA clients show
        if not path.exists():
            with suppress(RoundsmanError, OSError):
                for old in sorted(self._rejected.glob("*.der"), key=lambda each: -each.stat().st_mtime)[
                    MOST_REJECTED - 1 :
                ]:
                    old.unlink()
                with replacing(path) as file:
                    file.write(data)
                name = shown.subject.rfc4514_string()
                log.warning("OPC UA: turned away %a. To let it in, move %s to %s", name, path, self._trusted)


class Sessions(InternalServer):  # type: ignore[misc]
    def __init__(self, doorkeeper: Doorkeeper) -> None:
        super().__init__(doorkeeper)
        self.subscription_service = self.isession.subscription_service = Subscriptions(self.aspace, self)

    def register_external_session(self, session: InternalSession) -> None:
        """A session can be resumed with its token, and the library's own are counted up from 1000."""
        session.auth_token = ua.ByteStringNodeId(secrets.token_bytes(32))
        super().register_external_session(session)


def _certificate(data: bytes) -> x509.Certificate:
    if b"-----BEGIN" in data:
        return x509.load_pem_x509_certificate(data)
    return x509.load_der_x509_certificate(data[: 4 + int.from_bytes(data[2:4])])  # its issuers may follow it
