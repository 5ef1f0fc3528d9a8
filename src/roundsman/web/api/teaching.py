"""Examples, teaching, versions of models, and trying a picture."""

import base64
from dataclasses import asdict
from typing import Annotated, Any, Literal

import anyio
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from roundsman.errors import RoundsmanError
from roundsman.records import iso
from roundsman.site import pictures
from roundsman.site.teaching import examples, jobs, trying
from roundsman.site.teaching.examples import PLAIN, Labelled, Origin
from roundsman.site.teaching.lesson import Lesson, Subject
from roundsman.site.teaching.replay import Answer
from roundsman.site.teaching.replay import Replay as Shown
from roundsman.site.teaching.teacher import RiskError, Standing
from roundsman.site.teaching.uploads import read_upload
from roundsman.web.access import Admin, Operator, TheSite
from roundsman.web.api.schemas import A_FILE, PICTURE, Body, Id, Items, Longest, Problem, Time, Word

router = APIRouter(tags=["teaching"])


def _subject(site: TheSite, name: str, part_type: Word = None) -> Subject:
    return site.teaching.subject(name, part_type)


Taught = Annotated[Subject, Depends(_subject)]
FileName = Annotated[Word, Field(description="The file's name. Its suffix tells a table of temperatures.")]


class Box(Body):
    label: str
    box: tuple[float, float, float, float]
    """In fractions of the picture."""


class Example(BaseModel):
    id: str
    time: Time
    origin: Origin
    result_id: int | None
    label: str | None
    is_fault: bool
    boxes: list[Box]


class Label(Body):
    label: str | None = PLAIN
    """Null keeps the example, and leaves it out of teaching."""
    boxes: list[Box] | None = None


class Teaching(BaseModel):
    id: int
    point: str
    part_type: str | None
    state: Literal["waiting", "running", "done", "failed", "cancelled"]
    step: str | None
    done: int | None
    of: int | None
    problem: str | None
    version: int | None
    notes: list[str]


class Version(BaseModel):
    number: int
    version: str
    path: str
    time: Time
    by: str | None
    summary: list[str]
    in_use: bool


class State(BaseModel):
    kind: str
    lesson: Lesson
    counts: dict[str, int]
    lacking: int
    model: Standing
    teaching: Teaching | None


class Replayed(BaseModel):
    example: Example
    old: Answer | None
    new: Answer
    missed: bool


class Replay(BaseModel):
    old: str | None
    new: str
    cases: list[Replayed]
    objections: list[str]


class Refusal(Problem):
    replay: Replay


class Use(Body):
    force: bool = False


class Truth(Body):
    faulty: bool | None = None
    label: str | None = None


class Tried(BaseModel):
    result: dict[str, Any]
    drawn: str = Field(description="A JPEG, in base 64.")


def describe_job(job: jobs.Job | None) -> dict[str, Any] | None:
    if job is None:
        return None
    step = dict(zip(("step", "done", "of"), job.step or (None, None, None), strict=True))
    return vars(job) | vars(job.subject) | step


def _example(example: examples.Example) -> dict[str, Any]:
    own = {"id": example.id, "time": iso(example.time), "is_fault": example.is_fault}
    judged = {"result_id": example.number if example.is_judged else None}
    return vars(example) | own | judged | {"boxes": [box._asdict() for box in example.boxes]}


def _replay(shown: Shown) -> dict[str, Any]:
    cases = [asdict(case) | {"example": _example(case.example)} for case in shown.cases]
    return vars(shown) | {"cases": cases, "objections": shown.objections}


@router.get("/points/{name}/teaching", response_model=State)
def get_state(site: TheSite, subject: Taught) -> Any:
    """`lacking` is the least number of pictures that teaching still needs."""
    own, teacher = site.teaching.examples(subject), site.teaching
    state = {"kind": subject.kind, "lesson": own.lesson, "counts": own.counts(), "lacking": own.lacking()}
    return state | {"model": teacher.standing(subject), "teaching": describe_job(teacher.jobs.of(subject))}


@router.put("/points/{name}/lesson", status_code=204)
def set_lesson(site: TheSite, _: Admin, subject: Taught, lesson: Lesson) -> None:
    """The zones, passing labels and gauge marks for the next teaching."""
    site.teaching.examples(subject).set_lesson(lesson)


@router.get("/points/{name}/examples", response_model=Items[Example])
def list_examples(site: TheSite, subject: Taught) -> Any:
    return {"items": [_example(each) for each in site.teaching.examples(subject).listed()]}


@router.post("/points/{name}/examples/pictures", response_model=Example, openapi_extra=A_FILE)
async def add_example(
    site: TheSite, _: Admin, request: Request, subject: Taught, label: Word = None, source: FileName = None
) -> Any:
    """The body is the file. With no label it is left unsorted, except a gauge's."""
    data, label = await request.body(), label or (PLAIN if subject.kind == "gauge" else None)
    return _example(await anyio.to_thread.run_sync(site.teaching.upload, subject, data, source or "", label))


@router.post("/points/{name}/examples/capture", response_model=Example)
def capture_example(site: TheSite, _: Admin, subject: Taught, label: Word = None) -> Any:
    return _example(site.teaching.capture(subject, label or (PLAIN if subject.kind == "gauge" else None)))


@router.get("/points/{name}/examples/{example}/picture", response_class=Response, responses=PICTURE)
def get_example_picture(site: TheSite, subject: Taught, example: str, longest: Longest = 1920) -> Response:
    picture = pictures.shown(site.teaching.examples(subject).get(example).path, longest)
    return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


@router.put("/points/{name}/examples/{example}", response_model=Example)
def label_example(site: TheSite, _: Admin, subject: Taught, example: str, given: Label) -> Any:
    if given.label == PLAIN and subject.kind not in ("gauge", "detect"):
        raise RoundsmanError("give the example's label, or null to leave it out of teaching")
    boxes = None if given.boxes is None else [Labelled(each.label, each.box) for each in given.boxes]
    return _example(site.teaching.examples(subject).relabel(example, given.label, boxes))


@router.delete("/points/{name}/examples/{example}", status_code=204)
def delete_example(site: TheSite, who: Admin, subject: Taught, example: str) -> None:
    site.teaching.remove(subject, example, who.name)


@router.post("/results/{id}/wrong", response_model=Example)
def mark_wrong(site: TheSite, who: Operator, id: Id, truth: Truth | None = None) -> Any:
    """Make a result's picture an example: of what the body says, or else of the opposite of its verdict."""
    truth = truth or Truth()
    return _example(site.teaching.learner.mark_wrong(id, who.name, truth.faulty, truth.label))


@router.post("/points/{name}/teach", response_model=Teaching, status_code=202)
def teach(site: TheSite, who: Admin, subject: Taught) -> Any:
    """A point's first model goes on trial by itself. A later one becomes a version, and waits to be used."""
    return describe_job(site.teaching.teach(subject, who.name))


@router.get("/teachings", response_model=Items[Teaching])
def list_teachings(site: TheSite) -> Any:
    """The latest of each point and part type, since the site started."""
    return {"items": [describe_job(job) for job in site.teaching.jobs.listed()]}


@router.get("/teachings/{id}", response_model=Teaching)
def get_teaching(site: TheSite, id: Id) -> Any:
    return describe_job(site.teaching.jobs.get(id))


@router.delete("/teachings/{id}", status_code=204)
def cancel_teaching(site: TheSite, _: Admin, id: Id) -> None:
    site.teaching.jobs.cancel(site.teaching.jobs.get(id))


@router.get("/points/{name}/versions", response_model=Items[Version])
def list_versions(site: TheSite, subject: Taught) -> Any:
    used = site.teaching.standing(subject).version
    versions = site.teaching.versions(subject).listed()
    return {"items": [vars(each) | {"time": iso(each.time), "in_use": each.version == used} for each in versions]}


@router.post("/points/{name}/versions/{id}/replay", response_model=Replay)
def replay(site: TheSite, _: Admin, subject: Taught, id: Id) -> Any:
    """What the model in use and this version make of each picture that operators have judged."""
    return _replay(site.teaching.replay(subject, id))


@router.post("/points/{name}/versions/{id}/use", response_model=Replay | Refusal, responses={409: {"model": Refusal}})
def use(site: TheSite, who: Admin, response: Response, subject: Taught, id: Id, how: Use | None = None) -> Any:
    """Refused with 409 if the version would miss a confirmed fault, unless `force` is true."""
    try:
        return _replay(site.teaching.use(subject, id, who.name, force=bool(how and how.force)))
    except RiskError as error:
        response.status_code = 409
        return {"detail": str(error), "replay": _replay(error.replay)}


@router.post("/upload/try", response_model=Tried, openapi_extra=A_FILE)
async def try_picture(
    site: TheSite,
    _: Operator,
    request: Request,
    job: Literal["gauge", "thermal"] | None = None,
    point: Word = None,
    part_type: Word = None,
    source: FileName = None,
) -> Any:
    """Inspect the file in the body as a `job` that needs no teaching, or as a `point` would. Nothing is stored."""
    if (job is None) == (point is None):
        raise RoundsmanError("give either job or point")
    data, name = await request.body(), site.points.plan(point).name if point is not None else ""

    def work() -> trying.Tried:
        frame = read_upload(data, source or "")
        return trying.try_alone(job, frame) if job else trying.try_at(site.plan, name, part_type, frame)

    tried = await anyio.to_thread.run_sync(work)
    return {"result": tried.result.to_dict(), "drawn": base64.b64encode(tried.drawn).decode()}
