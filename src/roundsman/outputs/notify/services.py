"""Sending through Apprise, without letting the secrets in an address out."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

import apprise
from apprise.attachment.memory import AttachMemory

from roundsman.errors import RoundsmanError

SHORTEST_SECRET = 4
LONGEST_CAUSE = 300


class Notice(NamedTuple):
    title: str
    body: str
    tone: str = "info"  # or success, warning, failure
    pictures: Sequence[bytes] = ()


def open_service(url: str) -> apprise.NotifyBase:
    if len(re.findall(r"(?:^|[\s,])\w+://", url)) > 1:
        raise RoundsmanError(
            "give one address; a second needs an output of its own, so that neither waits for the other"
        )
    # Without the last two, a chat would be told to fetch Apprise's logo from the internet.
    asset = apprise.AppriseAsset(
        app_id="Roundsman", app_desc="Roundsman", async_mode=False, image_url_mask="", image_url_logo=""
    )
    if (service := apprise.Apprise.instantiate(url, asset=asset)) is None:
        raise RoundsmanError(
            "the address is not one that Apprise knows, such as mailtos://USER:PASSWORD@HOST?to=NAME@HOST"
        )
    service.optional = False  # with which a failure would count as delivered
    if "overflow=" not in url:  # a service refuses what is too long for it each time, and later alarms wait behind that
        service.overflow_mode = apprise.OverflowMode.SPLIT
    return service


def send(url: str, notice: Notice, timeout_s: float) -> None:
    service = open_service(url)
    pictures = notice.pictures if service.attachment_support else ()
    with apprise.Apprise([service]).notify(
        notice.body,
        notice.title,
        notify_type=notice.tone,
        body_format=apprise.NotifyFormat.TEXT,  # so that it is escaped for a service that takes HTML or Markdown
        attach=[AttachMemory(each, f"alarm-{n}.jpg", "image/jpeg") for n, each in enumerate(pictures, 1)] or None,
        timeout=timeout_s,
    ) as outcome:
        if not outcome:
            said = [entry.message for entry in outcome.logs()]
            cause = _without_secrets(said[0], url) if said else "no answer came in time, or it was refused"
            raise RoundsmanError(f"{service.service_name}: {' '.join(cause.split())[:LONGEST_CAUSE]}")


def _without_secrets(text: str, url: str) -> str:
    """Which part of an address is the secret differs from service to service, so all are taken out."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        text = text.replace(part, "***") if len(part) >= SHORTEST_SECRET else text
    return text
