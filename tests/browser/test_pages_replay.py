"""What a replay's page says of the values that arrived."""

from playwright.sync_api import expect


def test_values_received_as_another_type_are_not_called_intact(tab, service):
    layout = {"collective": "gather", "datatype": "int", "count": 2, "ranks": 2}
    job = service.run(kind="replay", layout=layout | {"rank_datatypes": ["int", "float"]})
    deliveries = service.get(f"/jobs/{job['id']}/replay").json()["deliveries"]
    assert [one["types_differ"] for one in deliveries] == [False, True]
    assert "received as another type" in job["summary"]
    tab.goto(f"/jobs/{job['id']}")
    misread, whole = tab.locator("#deliveries tbody tr").all()
    expect(misread).to_contain_text("read as another type")
    expect(misread).not_to_contain_text("intact")
    expect(whole).to_contain_text("all intact")
