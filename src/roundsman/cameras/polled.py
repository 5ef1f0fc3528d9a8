"""What the cameras that are asked for each frame share: waiting before trying again, and presets."""

import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from roundsman.cameras.camera import Camera, CameraError, Fault, Shot
from roundsman.cameras.presets import Head, Mover
from roundsman.cameras.settings import CameraSettings
from roundsman.settings import format_duration

UNREACHABLE_WAITS_S = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 5.0)
# Times `retry_refused_after`. Hikvision locks a client out for 30 minutes after as few as five wrong passwords.
REFUSED_WAITS = (1, 5, 31)


class Retries:
    """Keeps a camera that has failed from being asked again too soon."""

    def __init__(self, refused_after_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._waits_s = {
            Fault.UNREACHABLE: UNREACHABLE_WAITS_S,
            Fault.REFUSED: tuple(refused_after_s * times for times in REFUSED_WAITS),
            Fault.UNUSABLE: (0.0,),
        }
        self._clock = clock
        self._failures = dict.fromkeys(Fault, 0)
        self._last = ("", Fault.UNUSABLE)
        self._until = -float("inf")

    def check(self) -> None:
        """Raises the last error again while its wait lasts."""
        if self._clock() < self._until:
            raise CameraError(*self._last)

    def succeeded(self) -> None:
        self._failures = dict.fromkeys(Fault, 0)

    def failed(self, error: CameraError) -> CameraError:
        """The error to raise."""
        waits_s = self._waits_s[error.fault]
        wait_s = waits_s[min(self._failures[error.fault], len(waits_s) - 1)]
        self._failures[error.fault] += 1
        reason = str(error)
        if error.fault == Fault.REFUSED:
            reason += f"; so that it does not lock this machine out, the next try waits {format_duration(wait_s)}"
        self._last, self._until = (reason, error.fault), self._clock() + wait_s
        return CameraError(*self._last)


class Account:
    """One login at one host, as a recorder's channels share it. Once two in a row are refused, all of them wait.

    One alone may merely lack the right to its channel.
    """

    def __init__(self, refused_after_s: float) -> None:
        self.retries, self._refused = Retries(refused_after_s), set[str]()

    def accepted(self) -> None:
        self._refused.clear()
        self.retries.succeeded()

    def refused(self, url: str, error: CameraError) -> None:
        self._refused.add(url)
        if len(self._refused) > 1:
            self.retries.failed(error)


_accounts: WeakValueDictionary[tuple[str | None, ...], Account] = WeakValueDictionary()


class PolledCamera(Camera):
    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings
        self.retries = Retries(settings.retry_refused_after)
        login = urlsplit(settings.url).netloc, settings.username, settings.secret()
        self._account = _accounts.setdefault(login, Account(settings.retry_refused_after))
        self.closed = threading.Event()
        self._mover = Mover(lambda: self.take(self.deadline()), self.pause, settings.move_timeout)

    @abstractmethod
    def take(self, deadline: float, patience_s: float = 0.0) -> Shot:
        """A fresh frame by `deadline`, on the monotonic clock."""

    def head(self) -> Head | None:
        """What turns the camera, if this kind of address can."""
        return None

    def fetch(self, *, preset: str | None = None, patience_s: float = 0.0) -> Shot:
        self.pause(0)
        self.retries.check()
        self._account.retries.check()
        try:
            shot = self.take(self.deadline(), patience_s) if preset is None else self._take_at(preset)
        except CameraError as error:
            if error.fault is Fault.REFUSED:
                self._account.refused(self.settings.url, error)
            raise self.retries.failed(error) from None
        self.retries.succeeded()
        self._account.accepted()
        return shot

    def _take_at(self, preset: str) -> Shot:
        if (head := self.head()) is None:
            raise CameraError(f'preset "{preset}" needs an onvif:// address, or a Hikvision one with /ISAPI/ in it')
        return self._mover.take_at(preset, head)

    def deadline(self) -> float:
        return time.monotonic() + self.settings.timeout

    def pause(self, seconds: float) -> None:
        if self.closed.wait(seconds):
            raise CameraError("the camera was closed", Fault.UNREACHABLE)

    def close(self) -> None:
        self.closed.set()
