"""A stored job opens even if its spec would now be refused."""

from upgrade.answers import open_pages


def test_a_job_opens_though_its_spec_is_no_longer_valid(service):
    table = "a,b\n1,x\n2,y\n"
    job = service.run(ranks=2, command=["cat"], input={"file": service.upload("two.csv", table)})
    path, pages = f"/jobs/{job['id']}", open_pages(service, job["id"])
    refused = '{"ranks": 0, "cwd": "relative", "stall_s": -1}'
    service.sql(f"UPDATE jobs SET spec = (spec::jsonb || '{refused}')::json WHERE id = {job['id']}")

    assert service.get(path).json()["spec"]["cwd"] == "relative"
    assert service.result(job) == table.encode()
    assert set(open_pages(service, job["id"])) == set(pages)
    rerun = service.request("POST", f"{path}/rerun")
    assert rerun.status_code == 422 and "stall_s" in rerun.text
