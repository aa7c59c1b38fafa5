"""A comma that may not be a decimal mark is never converted in silence."""

import pytest


@pytest.mark.parametrize("first, second", [("1e-3", "2e-5"), ("NA", "<0.01"), (".", "NA")])
def test_a_point_among_exponents_and_missing_values_counts_as_a_second_mark(service, first, second):
    table = service.upload("t.csv", f"pos;P;AD\n100;{first};12,10\n200;{second};3,4\n300;0.5;7,10\n")
    spec = {"kind": "run", "ranks": 1, "command": ["cat"], "input": {"file": table}}
    answer = service.request("POST", "/jobs", json=spec)
    assert answer.status_code == 422
    assert "Line 4 has `0.5` with a decimal point" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ("w;n\n" + "0,05;7\n" * 50 + "0,05;1,2\n", "`1,2` on line 52 stands among whole numbers"),
        ("gene\tchroms\nA\t01,02\nB\t03,11\n", "They could also be lists"),
    ],
    ids=["one among whole numbers", "leading zeros"],
)
def test_a_comma_that_could_be_a_list_is_a_warning(service, table, told):
    job = service.run(ranks=1, command=["cat"], input={"file": service.upload("t.csv", table)})
    [finding] = service.report(job)["findings"]
    assert (job["verdict"], told in finding["message"]) == ("warnings", True)
