"""Results and alarm steps as they happen, as server-sent events."""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from roundsman.errors import BusyError
from roundsman.limits import MAX_EVENT_STREAMS
from roundsman.records import AlarmEvent, Record
from roundsman.site.events import Event
from roundsman.site.site import Site
from roundsman.web.access import TheSite, token_of

router = APIRouter(tags=["events"])

ALIVE_EVERY_S = 5.0  # a comment line is sent, and the token checked again
MOST_BEHIND = 10_000  # a reader this far behind is dropped, so that it knows to read the lists again

_streams: set[object] = set()


@router.get("/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def stream_events(
    site: TheSite, token: Annotated[str, Depends(token_of)], only: Literal["result", "alarm"] | None = None
) -> StreamingResponse:
    """Events named `result` and `alarm`. What happened while no stream was open is in the lists."""
    if len(_streams) >= MAX_EVENT_STREAMS:
        raise BusyError(f"{MAX_EVENT_STREAMS} event streams are open already")
    return StreamingResponse(
        _lines(site, token, only), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
    )


async def _lines(site: Site, token: str, only: str | None) -> AsyncIterator[str]:
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    waiting: deque[tuple[str, Record | AlarmEvent]] = deque()

    def hear(event: Event) -> None:
        name = "result" if isinstance(event, Record) else "alarm"
        if isinstance(event, Record | AlarmEvent) and only in (None, name) and len(waiting) < MOST_BEHIND:
            waiting.append((name, event))
            if len(waiting) == 1:
                loop.call_soon_threadsafe(arrived.set)

    unsubscribe, checked_at = site.events.subscribe(hear), -ALIVE_EVERY_S
    _streams.add(hear)
    try:
        while len(waiting) < MOST_BEHIND:
            arrived.clear()
            if time.monotonic() - checked_at >= ALIVE_EVERY_S:
                if not await run_in_threadpool(site.users.identify, token):
                    return
                checked_at = time.monotonic()
                yield ": alive\n\n"
            if waiting:
                events = [waiting.popleft() for _ in range(len(waiting))]
                yield "".join(f"event: {name}\ndata: {json.dumps(each.to_dict())}\n\n" for name, each in events)
            else:
                timer = loop.call_later(ALIVE_EVERY_S, arrived.set)
                await arrived.wait()
                timer.cancel()
    finally:
        unsubscribe()
        _streams.discard(hear)
