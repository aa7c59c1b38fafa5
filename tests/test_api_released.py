"""Nothing that a release described in its OpenAPI document is gone from today's."""

import copy
import json
from pathlib import Path

import pytest

SNAPSHOTS = sorted(Path(__file__).with_name("upgrade").glob("openapi-*.json"))
assert SNAPSHOTS


def shape(api, schema, at, within=()):
    """`(place, what)` for every type, value and field that `schema` allows, and each field that it requires.

    References are followed, so a schema may be renamed or written out in place.
    """
    if reference := schema.get("$ref"):
        if reference not in within:
            named = api["components"]["schemas"][reference.rsplit("/", 1)[1]]
            yield from shape(api, named, at, (*within, reference))
        return
    types = schema.get("type", [])
    yield from ((at, f"type {name}") for name in ([types] if isinstance(types, str) else types))
    yield from ((at, f"value {value!r}") for value in schema.get("enum", []))
    yield from ((f"{at}.{name}", "required") for name in schema.get("required", []))
    for name, field in schema.get("properties", {}).items():
        yield f"{at}.{name}", "field"
        yield from shape(api, field, f"{at}.{name}", within)
    for part in ["items", "additionalProperties"]:
        if isinstance(schema.get(part), dict):
            yield from shape(api, schema[part], f"{at}[]", within)
    for form in [*schema.get("oneOf", []), *schema.get("anyOf", []), *schema.get("allOf", [])]:
        yield from shape(api, form, at, within)


def bodies(api, message, at):
    for media, content in message.get("content", {}).items():
        yield at, media
        yield from shape(api, content.get("schema", {}), at)


def promises(api):
    """What may be sent, and what comes back."""
    requests, answers = set(), set()
    for path, methods in api["paths"].items():
        for method, about in methods.items():
            route = f"{method.upper()} {path}"
            requests |= {(route, "route"), *bodies(api, about.get("requestBody", {}), f"{route} body")}
            for parameter in about.get("parameters", []):
                at = f"{route} {parameter['in']}.{parameter['name']}"
                requests |= {(at, "field"), *shape(api, parameter["schema"], at)}
                requests |= {(at, "required")} if parameter.get("required") else set()
            for status, answer in about["responses"].items():
                answers |= {(route, status), *bodies(api, answer, f"{route} {status}")}
    return requests, answers


def breaks(released, today):
    (old_requests, old_answers), (requests, answers) = promises(released), promises(today)
    gone = {fact for fact in old_requests - requests if fact[1] != "required"} | (old_answers - answers)
    places = {at for at, _ in old_requests} | {f"{at} query" for at, what in old_requests if what == "route"}
    demanded = {
        (at, what)
        for at, what in requests - old_requests
        if what == "required" and at.rpartition(".")[0] in places
    }
    return sorted(gone | demanded)


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.stem)
def test_nothing_released_is_removed_or_newly_required(service, snapshot):
    assert breaks(json.loads(snapshot.read_text()), service.get("/openapi.json").json()) == []


def test_the_comparison_sees_each_kind_of_break():
    released = json.loads(SNAPSHOTS[0].read_text())
    changed = copy.deepcopy(released)
    schemas = changed["components"]["schemas"]
    del changed["paths"]["/api/v1/events"]
    changed["paths"]["/api/v1/jobs/{id}"]["get"]["parameters"].pop()
    del schemas["Upload"]["properties"]["hash"]
    schemas["Upload"]["properties"]["bytes"]["type"] = "string"
    schemas["SplitBy"]["enum"].remove("tiles")
    schemas["JobSpec"]["required"].append("name")
    assert set(breaks(released, changed)) >= {
        ("GET /api/v1/events", "route"),
        ("GET /api/v1/jobs/{id} query.wait", "field"),
        ("POST /api/v1/files 201.hash", "field"),
        ("POST /api/v1/files 201.bytes", "type integer"),
        ("POST /api/v1/jobs body.split.by", "value 'tiles'"),
        ("POST /api/v1/jobs body.name", "required"),
    }
