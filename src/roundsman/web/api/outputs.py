"""The site's outputs."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from roundsman.records import iso
from roundsman.web.access import Admin, TheSite
from roundsman.web.api.schemas import Items, Time

router = APIRouter(prefix="/outputs", tags=["outputs"])


class Output(BaseModel):
    name: str
    kind: str
    target: str
    ok: bool
    problem: str | None
    backlog: int
    last_sent: Time | None


class Tested(BaseModel):
    outcome: str


@router.get("", response_model=Items[Output])
def list_outputs(site: TheSite) -> Any:
    """`backlog` counts the events that wait. For a server, `last_sent` is when it was last read."""
    return {"items": [vars(state) | {"last_sent": iso(state.last_sent)} for state in site.outputs.states()]}


@router.post("/{name}/test", response_model=Tested)
def send_test(site: TheSite, who: Admin, name: str) -> Any:
    """Send a test message, or connect to the site's own server. A failure is a 400 that says why."""
    return {"outcome": site.outputs.send_test(name, who.name)}
