"""All that a service says of one job, in a form that can be kept as JSON."""

import csv
import hashlib
import io

import requests

DOCUMENTS = ["", "/contributions", "/rounds", "/report", "/logs", "/replay", "/sites"]
DOCUMENTS += ["/results/rows?partial=true", "/results/summary?partial=true"]
DOCUMENTS += ["/attempts", "/outputs", "/traffic"]
TABLES = ["/contributions.csv", "/findings.csv", "/sites.csv", "/sizes.csv"]
EXPORTS = ["/results", "/results?partial=true", "/results.npy?partial=true", "/outputs.tar"]
EXPORTS += [f"/results.{kind}?partial=true&provenance=true" for kind in ("csv", "jsonl")]
PAGES = ["", "/results", "/logs", "/log.txt", "/report.html", "/ranks/0", "/ranks/1", "/rounds/0"]
PAGES += ["/sites/0", "/sites/1"]


def answer(service, job_id, route):
    """The body, the hash of a long export, or the status of a refusal."""
    response = service.request("GET", f"/jobs/{job_id}{route}")
    assert response.status_code < 500, response.text
    if response.status_code != 200:
        return response.status_code
    if route in EXPORTS and len(response.content) > 1 << 16:
        return {"sha256": hashlib.sha256(response.content).hexdigest()}
    if route in EXPORTS:
        return response.content.decode("latin-1")
    if route in TABLES:
        return list(csv.DictReader(io.StringIO(response.content.decode(), newline="")))
    return response.json()


def answers(service, job_id):
    return {route: answer(service, job_id, route) for route in DOCUMENTS + TABLES + EXPORTS}


def page(service, path):
    return requests.get(service.url + path, headers={"Authorization": f"Bearer {service.token}"}, timeout=60)


def open_pages(service, job_id):
    """The text of each page that the job has."""
    responses = {route: page(service, f"/jobs/{job_id}{route}") for route in PAGES}
    assert all(response.status_code < 500 for response in responses.values()), responses
    return {route: response.text for route, response in responses.items() if response.ok}
