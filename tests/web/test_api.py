import json
import os
import re

import httpx2 as httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import checks

from roundsman.demo.cameras import CameraServer
from roundsman.limits import MAX_POSTED_BYTES
from roundsman.site.users import Role
from roundsman.web.access import cookie_name
from tests.served import Running, eventually, login, write_site

FOR_OPERATORS = re.compile(
    r"/(acknowledge|confirm|reject|shelve|unshelve|trigger|workpiece|wrong|try)$|/(permits|signals)|/cameras/.*/pic"
)


@pytest.fixture(scope="module")
def site(tmp_path_factory, dial):
    with CameraServer() as cameras:
        pump = cameras.add("pump", dial.at(7))
        point = {"camera": "pump", "model": dial.model, "location": "Hall", "every": "1s", "alarm": {"above": 6}}
        tables = {"cameras": {"pump": login(pump)}, "points": {"p": point}, "signals": {"p": {}}}
        with Running(write_site(tmp_path_factory.mktemp("site"), **tables)) as site:
            eventually(site.alarms)
            site.password = pump.password
            yield site


def operations(site):
    for path, methods in site.http.get(f"{site.url}/openapi.json").json()["paths"].items():
        filled = re.sub(r"\{\w*id\}", "1", path).replace("{view}", "raw")
        yield from ((method.upper(), site.url + re.sub(r"\{\w+\}", "p", filled)) for method in methods)


def test_everything_but_health_needs_a_token_and_a_viewer_changes_nothing(site):
    viewer = {"Authorization": f"Bearer {site.new_token(Role.VIEWER)}"}
    operator = {"Authorization": f"Bearer {site.new_token(Role.OPERATOR)}"}
    assert len(list(operations(site))) > 25
    with httpx.Client(trust_env=False) as http:
        for method, url in operations(site):
            for headers in ({}, {"Authorization": "Bearer rm_wrong"}):
                assert http.request(method, url, headers=headers).status_code == (200 if "healthz" in url else 401), url
            if method != "GET":
                assert http.request(method, url, headers=viewer).status_code == 403, url
                refused = http.request(method, url, headers=operator, json={"no": 1}).status_code == 403
                assert refused != bool(FOR_OPERATORS.search(url)), url


def test_no_answer_holds_the_camera_s_password(site):
    for method, url in operations(site):
        if method == "GET" and not url.endswith("/events"):
            assert site.password.encode() not in site.http.get(url).content, url


def test_a_cookie_changes_nothing_from_another_site_s_page(site):
    name = cookie_name(type("Connection", (), {"scope": {"server": ("", site.http.base_url.port)}}))
    with httpx.Client(base_url=f"{site.url}/api/v1", cookies={name: site.token}, trust_env=False) as http:
        assert http.get("/points").status_code == 200
        origins = [{}, {"Origin": "http://127.0.0.1:1"}, {"Origin": site.url}]
        assert [http.post("/points/p/trigger", headers=each).status_code for each in origins] == [401, 401, 200]


def test_large_requests_are_refused(site):
    assert site.http.post("/alarms/1/acknowledge", json={"note": "x" * 100_000}).status_code == 413
    assert site.http.post("/alarms/1/acknowledge", content=iter([b" " * 50_000] * 3)).status_code == 413
    for method, path in (("POST", "/points/upload/trigger"), ("PUT", "/points/p/examples/pictures")):  # take no file
        assert site.http.request(method, path, json={"label": "x" * 100_000}).status_code == 413
    assert site.http.post("/cameras/pump/pictures", content=bytes(MAX_POSTED_BYTES + 1)).status_code == 413
    assert site.http.post(
        "/alarms/1/acknowledge", content=b"[" * 60_000, headers={"Content-Type": "application/json"}
    ).is_client_error


def test_events_come_live(site):
    with site.http.stream("GET", "/events") as stream:
        lines = stream.iter_lines()
        assert next(lines).startswith(":")
        site.post("/alarms/1/acknowledge", note="on my way")
        site.post("/points/p/trigger", serial="live")
        seen = ""
        while "on my way" not in seen or '"live"' not in seen:
            seen += next(lines) + "\n"
    events = {name: json.loads(data) for name, data in re.findall(r"event: (\w+)\ndata: (.*)", seen)}
    assert (events["alarm"]["action"], events["result"]["point"]) == ("acknowledged", "p")


def test_times_pages_and_trends(site):
    for _ in range(3):
        site.post("/points/p/trigger")
    first = site.get("/points/p/results", limit=2)
    [older] = site.items("/points/p/results", limit=1, cursor=first["next"])
    assert older["id"] < first["items"][1]["id"] < first["items"][0]["id"]
    assert site.items("/points/p/results", end="2020-01-01") == []
    assert [round(each["mean"]) for each in site.items("/points/p/trend", buckets=1)][:1] == [7]
    assert site.http.get("/points/q/results").json() == {"detail": 'there is no point "q"; choose among p'}


def test_the_api_keeps_to_its_description(site):
    checks.load_all_checks()
    conformances = (f"{part}_conformance" for part in ("status_code", "content_type", "response_schema"))
    wanted = checks.CHECKS.get_by_names(["not_a_server_error", *conformances])
    described = schemathesis.openapi.from_dict(site.http.get(f"{site.url}/openapi.json").json())
    tried = set()

    def call(case):
        for name, value in (case.path_parameters or {}).items():  # mostly what is there, or all would end at 404
            if len(str(value)) % 3 and name in ("name", "id"):
                case.path_parameters[name] = "p" if name == "name" else 1
        # Switching a model gives way to all other work, so on a busy machine it is slow.
        case.call_and_validate(site.url, headers={"Authorization": f"Bearer {site.token}"}, checks=wanted, timeout=180)
        tried.add(case.operation.label)

    examples = settings(max_examples=int(os.environ.get("API_EXAMPLES", 4)), suppress_health_check=list(HealthCheck))
    for operation in described.exclude(path_regex="/events$").get_all_operations():
        strategies = [operation.ok().as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        examples(given(st.one_of(strategies))(lambda case: call(case)))()
    assert len(tried) == len(list(operations(site))) - 1
