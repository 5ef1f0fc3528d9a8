"""Alarms, their evidence, and answering them."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import AliasChoices, Field

from roundsman.records import Cause, State
from roundsman.settings import Duration
from roundsman.site import history
from roundsman.site.pictures import LONGEST_SHOWN
from roundsman.site.rounds import View
from roundsman.site.store.alarms import read_journal
from roundsman.web.access import Operator, TheSite
from roundsman.web.api.schemas import PICTURE, Alarm, Between, Body, Cursor, Entry, Id, Items, Limit, Longest, Word

router = APIRouter(prefix="/alarms", tags=["alarms"])


class Answer(Body):
    note: str | None = None


class Quiet(Body):
    note: str = Field(validation_alias=AliasChoices("note", "reason"), description="Why.")
    duration: Duration = Field(3600.0, description='Seconds, or such as "2h"; at most 7 days.')


class AlarmInFull(Alarm):
    evidence: list[View]
    history: list[Entry]


@router.get("", response_model=Items[Alarm])
def list_alarms(
    site: TheSite,
    span: Between,
    open: bool | None = None,
    state: State | None = None,
    point: Word = None,
    cause: Cause | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Any:
    """The newest first. Open alarms are listed even when the database cannot be read."""
    states = {each for each in State if state in (None, each) and open in (None, each is not State.NORMAL)}
    page = site.alarms.search(states, point, cause, span.start, span.end, limit, cursor)
    return {"items": [alarm.to_dict() for alarm in page.items], "next": page.next}


@router.get("/{id}", response_model=AlarmInFull)
def get_alarm(site: TheSite, id: Id) -> Any:
    """With its latest thousand steps, the first first."""
    alarm = site.alarms.get(id)
    steps = [entry.to_dict() for entry in reversed(read_journal(site.store, alarm_id=id, limit=1000).items)]
    return alarm.to_dict() | {"evidence": history.evidence_views(site.store, id), "history": steps}


@router.get("/{id}/evidence/{view}", response_class=Response, responses=PICTURE)
def get_evidence(site: TheSite, id: Id, view: View, longest: Longest = LONGEST_SHOWN) -> Response:
    """The raising frame, `drawn` or `raw`, or the last `good` one before it."""
    return Response(history.evidence_picture(site.store, id, view, longest), media_type="image/jpeg")


@router.get("/{id}/original", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}})
def get_original(site: TheSite, id: Id) -> Response:
    """The raising frame's own file, with its temperatures if it has any."""
    path = history.evidence_path(site.store, id, "raw")
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@router.post("/{id}/acknowledge", response_model=Alarm)
def acknowledge(site: TheSite, who: Operator, id: Id, answer: Answer | None = None) -> Any:
    """It has been seen."""
    return site.alarms.acknowledge(id, who.name, (answer or Answer()).note).to_dict()


@router.post("/{id}/confirm", response_model=Alarm)
def confirm(site: TheSite, who: Operator, id: Id, answer: Answer | None = None) -> Any:
    """It has been seen, and is real."""
    return site.alarms.acknowledge(id, who.name, (answer or Answer()).note, "confirmed").to_dict()


@router.post("/{id}/reject", response_model=Alarm)
def reject(site: TheSite, who: Operator, id: Id, answer: Answer | None = None) -> Any:
    """It has been seen, and is false."""
    return site.alarms.acknowledge(id, who.name, (answer or Answer()).note, "rejected").to_dict()


@router.post("/{id}/shelve", response_model=Alarm)
def shelve(site: TheSite, who: Operator, id: Id, quiet: Quiet) -> Any:
    """Keep it quiet for a time."""
    return site.alarms.shelve(id, who.name, quiet.note, quiet.duration).to_dict()


@router.post("/{id}/unshelve", response_model=Alarm)
def unshelve(site: TheSite, who: Operator, id: Id) -> Any:
    return site.alarms.unshelve(id, who.name).to_dict()
