"""Camera addresses as people type them, with the password kept out of sight."""

import re
from urllib.parse import unquote, urlsplit

from roundsman.cameras import KINDS

NETWORK_SCHEMES = ("http", "https", "rtsp", "rtsps", "onvif", "onvifs")
HIDDEN = "***"

_SCHEME = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
_HOST_FIRST = re.compile(r"(?:[\w-]+(?:\.[\w-]+)+|localhost|\[[\da-fA-F:.]+\])(?::\d+)?[/?]|[\w-]+/")
# What was surely meant as a camera's address: a login and a host, a bare IP address, or a mistyped "://".
_NOT_A_FOLDER = re.compile(r"[^/\\:]{2,}:.*@|\d+(\.\d+){3}(:\d+)?(/|$)|(https?|rtsps?|onvifs?)[:;/]+[^/]*[@.]", re.I)
# Some makes take the password in the path or the query.
_SECRET_FIELD = re.compile(r"((?:pass(?:word|wd)?|pwd|pas|pw|psw|token|auth|key|secret|sig(?:nature)?)=)[^&]*", re.I)


def scheme_of(url: str) -> str:
    if found := _SCHEME.match(url):
        return found[1].lower()
    return "posted" if url.lower() == "posted" else "folder"


def is_camera(text: str) -> bool:
    """Whether this was meant as a camera's address, however badly it is typed."""
    return bool(_SCHEME.match(text) or _NOT_A_FOLDER.match(text))


def split_login(url: str) -> tuple[str, str | None, str | None]:
    """The address without its login, the name, and the password, which may hold @ : / ? and # as they are."""
    scheme = scheme_of(url)
    if scheme not in NETWORK_SCHEMES:
        return url, None, None
    rest = url[len(scheme) + 3 :]
    if "@" not in rest or _HOST_FIRST.match(rest):
        return f"{scheme}://{rest}", None, None
    login, _, place = rest.rpartition("@")
    username, colon, password = login.partition(":")
    return f"{scheme}://{place}", _unescaped(username), _unescaped(password) if colon else None


def _unescaped(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:  # so the percent sign was meant as itself
        return text


def check_address(url: str) -> None:
    """Raises ValueError, which never repeats the address."""
    scheme = scheme_of(url)
    if not url or any(ord(character) < 32 for character in url):
        raise ValueError("the address is empty, or holds a line break or tab; in TOML, write a Windows path in '...'")
    known = [f"{name}://" for name in KINDS if name != "folder"]
    if f"{scheme}://" not in known and is_camera(url):
        raise ValueError(f'a camera\'s address begins with {", ".join(known)}, or is a folder or "posted"')
    if scheme == "usb" and re.search(r":.*@", url.partition("://")[2]):
        raise ValueError("a USB camera takes no login")
    if scheme == "genicam" and not re.fullmatch(r"[^@/]+", url.partition("://")[2]):
        raise ValueError("name the camera, with no login: genicam://ADDRESS or genicam://VENDOR-SERIAL")
    if scheme in NETWORK_SCHEMES:
        try:
            parts = urlsplit(url)
            sound = parts.hostname and parts.port != 0 and " " not in parts.netloc and parts.hostname.encode("idna")
        except ValueError:
            sound = None
        if not sound:
            raise ValueError(f"the address needs a host and, after any colon, a port: {scheme}://HOST:PORT/PATH")


def shown(url: str) -> str:
    """The address as it may be printed."""
    if scheme_of(url) not in NETWORK_SCHEMES:
        return url
    return re.sub(r"(?<=://).*@", f"{HIDDEN}@", _SECRET_FIELD.sub(rf"\1{HIDDEN}", split_login(url)[0]))


def place_of(url: str) -> str:
    """The host and port, for a message."""
    return urlsplit(shown(url)).netloc
