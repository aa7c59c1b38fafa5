"""The OpenAPI description is true of the answers. Each test is a kind of fault that fuzz/api.py found."""

import json
import re

import pytest
from harness import EXAMPLES


@pytest.fixture(scope="module")
def description(service):
    return service.get("/openapi.json").json()


@pytest.fixture(scope="module")
def schemas(description):
    return description["components"]["schemas"]


def test_every_reference_resolves(description, schemas):
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(description))) <= set(schemas)


@pytest.mark.parametrize(
    ("schema", "name"),
    [
        ("Verdict", "unchecked"),
        ("Outcome", "failed"),
        ("Severity", "warning"),
        ("Rule", "buffer-overrun"),
        ("Cause", "wrapped-32-bit"),
        ("Collective", "gatherv"),
        ("ReduceOp", "MPI_SUM"),
    ],
)
def test_names_are_described_as_they_are_sent(schemas, schema, name):
    assert name in schemas[schema]["enum"]


def test_a_findings_bytes_and_a_slices_rows_each_have_their_own_schema(service, schemas):
    def described(schema, field):
        [name] = re.findall(r'schemas/(\w+)"', json.dumps(schemas[schema]["properties"][field]))
        return set(schemas[name]["properties"])

    layout = (EXAMPLES / "layouts" / "short-buffer.json").read_bytes()
    finding = service.request("POST", "/check", data=layout).json()["findings"][0]
    assert set(finding["bytes"]) == described("Finding", "bytes")
    job = service.run(ranks=1, command=["true"], input={"file": service.upload("one.csv", "x\n1\n")})
    assert set(service.contributions(job)[0]["input"]) == described("Contribution", "input")
