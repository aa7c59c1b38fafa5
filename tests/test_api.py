"""The REST API: refusals, the queue, events, and who may ask what."""

import json
import re

import pytest
import requests
from harness import until

TRUE = {"kind": "run", "ranks": 1, "command": ["true"]}


def gated(gate):
    return {"ranks": 1, "command": ["sh", "-c", f"echo a; until [ -e {gate} ]; do sleep .05; done; echo b"]}


def operations(service):
    paths = service.get("/openapi.json").json()["paths"]
    return [(method.upper(), re.sub(r"\{\w+\}", "1", path)) for path in paths for method in paths[path]]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"ranks": 0}, "ranks"),
        ({"ranks": 600}, "ranks"),
        ({"ranks": "four"}, "ranks"),
        ({"colour": "red"}, "colour"),
        ({"files": ["nothing\0"]}, "files"),
        ({"input": {"file": "nothing"}}, "input.file"),
        ({"launcher": "elsewhere"}, "launcher"),
        ({"name": "a\0b"}, "name"),
    ],
)
def test_a_bad_spec_names_its_field_and_stores_nothing(service, change, field):
    before = service.sql("SELECT count(*) FROM jobs")
    response = service.request("POST", "/jobs", json=TRUE | change)
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert response.json()["field"] == field
    assert service.sql("SELECT count(*) FROM jobs") == before


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/jobs/999999", 404),
        ("GET", "/jobs/nonsense", 404),
        ("GET", "/nothing", 404),
        ("GET", "/jobs?state=asleep", 422),
        ("GET", "/jobs/1?wait=NaN", 422),
        ("POST", "/jobs", 422),
        ("PUT", "/jobs", 405),
        ("POST", "/files?name=../escape", 422),
        ("POST", "/files?name=..", 422),
        ("POST", "/files", 422),
    ],
)
def test_every_refusal_is_a_problem(service, method, path, status):
    response = service.request(method, path)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status and response.json()["detail"]


def test_an_idempotency_key_makes_one_job(service):
    def post(spec):
        return service.request("POST", "/jobs", json=spec, headers={"Idempotency-Key": "once"})

    first, second = post(TRUE), post(TRUE)
    assert first.headers["location"] == second.headers["location"] == f"/api/v1/jobs/{first.json()['id']}"
    assert post(TRUE | {"ranks": 2}).status_code == 409


def test_events_resume_where_they_broke_off(service, tmp_path):
    def events(**headers):
        with service.request("GET", f"/jobs/{job}/events", headers=headers, stream=True) as response:
            event = {}
            for line in response.iter_lines(chunk_size=None, decode_unicode=True):
                if line:
                    event.update([line.split(":", 1)])
                elif "data" in event:
                    yield event["event"].strip(), event.get("id", "").strip(), json.loads(event["data"])
                    event = {}

    job = service.submit(**gated(tmp_path / "gate"))
    seen = next(version for name, version, data in events() if name == "job" and data["result_rows"] == 1)
    (tmp_path / "gate").touch()
    service.wait(job)
    missed = [(name, data["state"]) for name, _, data in events(**{"Last-Event-ID": seen})]
    assert missed == [("contribution", "succeeded"), ("job", "succeeded")]


def test_the_queue_and_the_size_limits_hold(start_service, tmp_path):
    own = start_service("--max-running", 1, "--max-queued", 2, "--max-upload", "1KiB", "--max-result", "1MiB")
    first = own.submit(**gated(tmp_path / "gate"))
    until(lambda: own.job(first)["result_rows"])
    second, endless = own.submit(**TRUE, name="Größe 100%"), own.submit(ranks=1, command=["yes"])
    assert own.request("POST", "/jobs", json=TRUE).status_code == 429
    page = own.get("/jobs", state="queued", limit=1).json()
    assert [job["id"] for job in page["jobs"]] == [endless]
    last = own.get("/jobs", state="queued", cursor=page["next"]).json()
    assert ([job["id"] for job in last["jobs"]], last["next"]) == ([second], None)
    assert [job["id"] for job in own.get("/jobs", q="GRÖßE 100%").json()["jobs"]] == [second]
    assert own.request("POST", f"/jobs/{second}/cancel").json()["state"] == "cancelled"
    (tmp_path / "gate").touch()
    assert "passed the limit of 1 MiB" in own.wait(endless)["summary"]
    assert own.job(endless)["started_at"] > own.job(first)["finished_at"]
    assert own.job(second)["started_at"] is None

    for body in [b"x" * 1025, iter([b"x" * 1025])]:
        assert own.request("POST", "/files?name=big", data=body).status_code == 413
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(2**30)
    refused = own.cli("run", "-n", 1, "--input", tmp_path / "huge", "cat", text=True)
    assert refused.returncode == 2 and "An upload may be 1 KiB" in refused.stderr
    until(lambda: not list((own.data_dir / "files").iterdir()))
    assert (
        'gatherboard_jobs{state="failed"} 1'
        in requests.get(f"{own.url}/metrics", headers={"Authorization": f"Bearer {own.read_token}"}).text
    )


def test_every_route_needs_a_token_and_the_read_only_one_changes_nothing(service):
    routes = operations(service)
    assert len(routes) > 20
    pages = [("GET", path) for path in ["/", "/jobs/1", "/jobs/new", "/check", "/metrics", "/master/1/plan"]]
    for method, path in routes + pages:
        for headers in [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer "}]:
            assert (
                requests.request(
                    method, service.url + path, headers=headers, allow_redirects=False
                ).status_code
                == 401
            ), path
    for method, path in [*routes, ("POST", "/jobs/new")]:
        if method != "GET" and path != "/api/v1/check":
            assert (
                requests.request(
                    method, service.url + path, headers={"Authorization": f"Bearer {service.read_token}"}
                ).status_code
                == 403
            ), path
    assert service.request("GET", "/jobs", token=service.read_token).status_code == 200
    assert requests.get(f"{service.url}/healthz").status_code == 200
    assert (service.data_dir / "access.json").stat().st_mode & 0o777 == 0o600


def test_a_jobs_token_reaches_only_that_job(start_service, tmp_path):
    # Only ranks that do not stand by have their token in their environment.
    service = start_service("--standby", 0)
    jobs = [service.submit(**gated(tmp_path / "gate")) for _ in range(2)]
    until(lambda: all(service.job(job)["result_rows"] for job in jobs))
    masters = [process.environ() for process in service.job_processes("mpiexec")]
    token = next(
        env["GATHERBOARD_JOB_TOKEN"] for env in masters if env["GATHERBOARD_JOB_URL"].endswith(f"/{jobs[0]}")
    )

    def status(path):
        return requests.get(service.url + path, headers={"Authorization": f"Bearer {token}"}).status_code

    assert [status(f"/master/{job}/plan") for job in jobs] == [200, 401]
    assert status(f"/api/v1/jobs/{jobs[0]}") == 401
    (tmp_path / "gate").touch()
    service.wait(jobs[0])
    until(lambda: status(f"/master/{jobs[0]}/plan") == 401)


def test_the_cookie_works_only_from_our_own_pages(service):
    browser = requests.Session()
    signed_in = browser.get(f"{service.url}/sign-in?token={service.token}", allow_redirects=False)
    assert (
        "HttpOnly" in signed_in.headers["set-cookie"] and service.token not in signed_in.headers["set-cookie"]
    )
    page = browser.get(service.url)
    assert page.status_code == 200
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy

    def post(**headers):
        return browser.post(f"{service.url}/api/v1/files?name=a", headers=headers).status_code

    assert post(Origin=service.url) == 201
    assert post(Origin="http://elsewhere.invalid") == post(**{"Sec-Fetch-Site": "same-site"}) == 403
    assert service.request("GET", "/jobs", headers={"Host": "rebound.invalid"}).status_code == 403


def test_the_description_defines_all_that_it_refers_to(service):
    description = service.get("/openapi.json")
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', description.text))
    assert "JobSpec" in named and named <= set(description.json()["components"]["schemas"])
