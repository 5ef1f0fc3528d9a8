"""Adding or changing a camera, with its picture or the reason that there is none."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import quote

from nicegui import ui

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.site import editing, pictures
from roundsman.site.settings import Camera
from roundsman.site.trial import take_shot
from roundsman.site.users import Role
from roundsman.vision.quality import unusable
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces, steps
from roundsman.web.console.setup.form import Form
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

WHOLE, FOLDER, POSTED = "whole", "folder", "posted"
OTHERS = {
    WHOLE: message("Another make: give its whole address"),
    FOLDER: message("A folder that pictures are saved in"),
    POSTED: message("Pictures sent to the API"),
}
WAYS = {"snapshot": message("Snapshots"), "stream": message("Video stream"), "temperatures": message("Temperatures")}


class CameraForm:
    def __init__(self, visit: Visit, stored: Camera | None) -> None:
        t, self._visit, self._stored, self._form = visit.t, visit, stored, Form(visit, stored)
        makes = {make: make for make in editing.MAKES} | {key: t(words) for key, words in OTHERS.items()}
        first = "Hikvision" if stored is None else stored.scheme if stored.scheme in OTHERS else WHOLE
        self._make = ui.select(makes, label=t("Make"), value=first, on_change=self._follow_make)
        self._way = ui.toggle({"snapshot": ""}, value="snapshot", on_change=self._follow).classes("self-start")
        self._address = ui.input(t("Address"), value=stored.shown_url if stored else "", on_change=self._follow)
        with parts.box("fields") as self._login:
            self._form.text("username", t("User name")).props("autocomplete=off")
            self._password = ui.input(t("Password"), password=True).props("autocomplete=new-password")
            if stored and (stored.password or stored.password_env):
                self._password.props["hint"] = t("Leave it empty to keep the stored one")
        self.name = ui.input(t("Camera's name")).classes("hidden" if stored else "")
        self.name.props["hint"] = t("Letters, digits and hyphens, such as pump-room")
        with ui.expansion(t("More settings")).classes("more"), parts.box("fields"):
            form, usually = self._form, t("Usually {value}")
            form.duration("timeout", t("Longest wait for a picture"), usually.format(value="5s"))
            form.duration("alarm_after", t("Alarm when lost for"), usually.format(value="30s"))
            form.choice("priority", t("Priority"), {k: t(v) for k, v in names.PRIORITIES.items()}, usual="medium")
            form.duration("frozen_after", t("Frozen when unchanged for"), t("Usually 1m; 0 for never"))
            form.text("password_env", t("Password's variable"), t("Keeps the password out of site.toml"))
            form.text("certificate_file", t("Certificate file"), t("The camera's own, for https://"))
        self._follow_make()

    @property
    def url(self) -> str:
        typed, ways = str(self._address.value).strip(), editing.MAKES.get(self._make.value)
        if self._make.value == POSTED:
            return POSTED
        if not ways or not typed or re.match(r"\w+://[^/]+/.", typed):  # a whole address was pasted all the same
            return typed
        return ways[self._way.value].format(host=re.sub(r"^\w+://", "", typed).rstrip("/"))

    def keys(self) -> dict[str, Any]:
        if not self.url:
            raise RoundsmanError("give the camera's address")
        password = {"password": self._password.value} if self._password.value else {}
        return {"url": self.url} | self._form.changes() | password

    def _follow_make(self) -> None:
        ways = editing.MAKES.get(self._make.value, {"snapshot": ""})
        self._way.set_options({way: self._visit.t(WAYS[way]) for way in ways}, value="snapshot")
        self._way.visible = len(ways) > 1
        self._address.visible = self._make.value != POSTED
        self._login.visible = self._make.value not in (POSTED, FOLDER)
        self._follow()

    def _follow(self) -> None:
        t, make = self._visit.t, self._make.value
        hints = {WHOLE: "rtsp://…, http://…, onvif://…, usb://0", FOLDER: t("A folder on the site's computer")}
        composed = self._address.value and self.url != self._address.value and "@" not in self.url
        self._address.props["hint"] = self.url if composed else hints.get(make, t("Its IP address, such as 192.0.2.10"))


async def show(visit: Visit) -> None:
    t, site, name, point = visit.t, visit.site, visit.params.get("name"), visit.query.get("point")
    if name is not None and name not in site.settings.cameras:
        raise NotFoundError(f'there is no camera "{name}"')
    stored = site.settings.cameras[name] if name else None

    def look(_: str) -> tuple[bytes, str, str | None] | str:
        try:
            camera = editing.camera_settings(editing.camera_keys(form.keys(), stored), stored)
            frame = take_shot(camera, site.folder).decode()
        except RoundsmanError as error:
            return str(error)
        size = f"{frame.width} \N{MULTIPLICATION SIGN} {frame.height}"
        about = t("{size}, with temperatures", size=size) if frame.thermal else size
        return pictures.plain(frame, 1280), about, unusable(frame.pixels)

    async def try_it() -> None:
        if done := await visit.act(Role.ADMIN, look):
            with seen.clear():
                if isinstance(done.value, str):
                    parts.empty(t("No picture"), "videocam_off")
                    parts.note(visit.said(done.value), "fail")
                    return
                jpeg, about, trouble = done.value
                parts.picture(pieces.data_url(jpeg), t("What the camera sees"))
                parts.note(visit.said(trouble), "medium") if trouble else parts.badge(about, "good")

    async def save() -> None:
        def put(who: str) -> str:
            return editing.put(site, "cameras", name or form.name.value, form.keys(), who, new=not name)

        if done := await visit.act(Role.ADMIN, put):
            further = steps.step_path(point, "job") if point else steps.HOME
            ui.navigate.to(further if name else f"{steps.HOME}/point?camera={quote(done.value)}")

    def remove() -> None:
        pieces.confirm(
            *(visit, t("Remove {name}?", name=name), t("Its address and password are taken out of site.toml.")),
            *(t("Remove"), lambda who: editing.remove(site, "cameras", str(name), who)),
            lambda: ui.navigate.to(steps.HOME),
        )

    with steps.begin(visit, "camera", name or t("Add a camera"), point=point):
        if name:
            parts.button(t("Remove"), remove, icon="delete")
        elif site.settings.cameras:
            parts.button(t("Use a camera that is already here"), to=f"{steps.HOME}/point")
    with parts.box("columns"):
        with parts.panel(t("Where is the camera?")):
            form = CameraForm(visit, stored)
            with parts.box("line"):
                pieces.slow_button(t("Show its picture"), try_it, "photo_camera")
                pieces.slow_button(t("Save") if name else t("Save and go on"), save, None, main=True)
        with parts.panel(t("Picture")), parts.box("stack") as seen:
            parts.empty(t("Give the address, and press Show its picture."), "photo_camera")
