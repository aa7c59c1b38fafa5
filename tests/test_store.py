"""The store's queries fit the migrated schema, and readers write nothing."""

import json

import pytest
import requests
from harness import ROOT, until
from traced import legal


def test_every_described_query_fits_the_migrations(service):
    queries = [json.loads(path.read_text())["query"] for path in (ROOT / ".sqlx").glob("query-*.json")]
    assert len(queries) > 40
    service.sql("".join(f"PREPARE q{n} AS {query};" for n, query in enumerate(queries)))


def test_drawing_a_page_writes_nothing(start_service):
    service = start_service()
    table = service.upload("t.csv", "position,y\n" + "".join(f"{i},{i * i}\n" for i in range(500)))
    jobs = [
        service.run(ranks=2, command=["cat"], input={"file": table}, output={"index": "position"}),
        service.run(kind="trace", ranks=2, command=[str(legal()), "mapped"]),
    ]
    until(lambda: service.sql("SELECT 1 FROM details WHERE kind = 'outline'"))
    service.sql("DELETE FROM details WHERE kind = 'outline'")
    versions = " UNION ALL ".join(f"SELECT xmin::text FROM {name}" for name in ["jobs", "details", "files"])
    before = service.sql(versions)
    for path in [
        "/",
        *(f"/jobs/{job['id']}" for job in jobs),
        f"/api/v1/jobs/{jobs[0]['id']}/results/summary",
    ]:
        page = requests.get(service.url + path, headers={"Authorization": f"Bearer {service.token}"})
        assert page.status_code == 200, path
    assert service.sql(versions) == before


@pytest.mark.parametrize("descending", [False, True])
def test_contributions_come_in_the_order_asked_for(service, descending):
    job = service.run(ranks=3, command=["sh", "-c", "seq $((GATHERBOARD_RANK * 2 % 3 + 1))"])
    for sort, key in [("slice", "slice"), ("rank", "rank"), ("count", "count"), ("bytes", "bytes")]:
        page = service.get(f"/jobs/{job['id']}/contributions", sort=sort, descending=str(descending).lower())
        values = [one[key] for one in page.json()["contributions"]]
        assert len(set(values)) == 3 and values == sorted(values, reverse=descending), sort
