"""Settings that say how to reach another machine, and how far to trust it."""

import os
import ssl
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, SecretStr, model_validator

from roundsman.errors import RoundsmanError
from roundsman.settings import Duration, Login

PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883, "modbus": 502}

Wait = Annotated[Duration, Field(gt=0, le=3600)]


class Address(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def address_of(url: str, schemes: Collection[str]) -> Address:
    """All of a URL that may be shown. Raises ValueError, which never repeats the rest."""
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port
        sound = host and port != 0 and " " not in host and url.strip().isprintable() and host.encode("idna")
    except ValueError:
        sound = None
    if not sound or parts.scheme not in schemes:
        raise ValueError(f"write the address like {' or '.join(f'{scheme}://HOST:PORT' for scheme in schemes)}")
    return Address(parts.scheme, str(host), port or PORTS[parts.scheme])


def revealed(written: SecretStr | None, variable: str | None) -> str | None:
    """A secret that is given in the file, or by the environment."""
    if variable:
        return os.environ[variable].strip()
    return None if written is None else written.get_secret_value().strip()


def check_one_way(section: Any, *keys: str) -> None:
    for key in keys:
        if getattr(section, key) is not None and getattr(section, f"{key}_env"):
            raise ValueError(f"give {key} or {key}_env, not both")


class Connection(Login):
    timeout: Wait = 10.0
    """The longest wait for an answer."""
    verify_tls: bool = True
    """Whether an encrypted server must prove who it is."""
    ca_file: str | None = None
    """The certificate (PEM) of the authority that signed the server's."""
    client_certificate: str | None = None
    """A certificate (PEM) to show to a server that asks for one."""
    client_key: str | None = None
    """Its key, if that is a separate file."""

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        if self.ca_file and not self.verify_tls:
            raise ValueError("give ca_file or verify_tls = false, not both")
        if self.client_key and not self.client_certificate:
            raise ValueError("client_key needs client_certificate")
        if (self.password or self.password_env) and not self.username:
            raise ValueError("a password needs a username")
        return self

    def check_encrypted(self, address: Address) -> None:
        if (self.ca_file or self.client_certificate) and address.scheme in ("http", "mqtt"):
            raise ValueError(
                f"a certificate is given, but {address.scheme}:// is not encrypted; write {address.scheme}s://"
            )

    def tls_context(self, folder: Path) -> ssl.SSLContext:
        name = self.ca_file
        try:
            context = ssl.create_default_context(cadata=(folder / name).read_text("utf-8-sig") or "-" if name else None)
            if name := self.client_certificate:
                context.load_cert_chain(folder / name, self.client_key and folder / self.client_key, password="")
        except (ssl.SSLError, ValueError, TypeError):
            with_key = "" if name == self.ca_file else ", with its unencrypted key"
            raise RoundsmanError(f"{name}: is not a certificate in PEM form{with_key}") from None
        except OSError as error:
            names = f"{name} or {self.client_key}" if self.client_key and name != self.ca_file else name
            raise RoundsmanError(f"{names}: cannot be read: {error.strerror}") from None
        if not self.verify_tls:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def with_login_apart(typed: Any) -> Any:
    """A section as typed, with any login in its `url` moved to `username` and `password`."""
    if not isinstance(typed, dict) or "@" not in str(typed.get("url")):
        return typed
    scheme, _, rest = str(typed["url"]).partition("://")
    login, _, place = rest.rpartition("@")
    username, colon, password = login.partition(":")
    found = {"username": unquote(username)} | ({"password": unquote(password)} if colon else {})
    if found.keys() & typed.keys():
        raise ValueError("give the login in url or beside it, not both")
    return typed | found | {"url": f"{scheme}://{place}" if place else ""}
