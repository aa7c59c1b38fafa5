"""Exports, read back with pandas and NumPy, and the rows and summaries behind the pages."""

import io
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
import requests
from harness import until

TABLE = (
    "id,note,x,n\n"
    '007,"a, ""b""\nc",-1.5,1\n'
    "008,=1+1,0.30000000000000004,-2\n"
    "009,東京,,9007199254740993\n"
    "010,-2+3,1e-300,4\n"
)


def cat(service, content, ranks=3, split=None, **input_fields):
    given = {"file": service.upload("input", content)} | input_fields
    job = service.run(ranks=ranks, command=["cat"], input=given, split=split)
    assert job["state"] == "succeeded", job["summary"]
    return job


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def export(service, job, name, **params):
    return io.BytesIO(service.get(f"/jobs/{job['id']}/{name}", **params).content)


def texts(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def table(service):
    return cat(service, TABLE)


@pytest.fixture(scope="module")
def doubles(service):
    """Several chunks from each of three ranks."""
    values = np.random.default_rng(1).normal(1e6, 3, 500_000)
    values[[5, 6, 7, 8, 400_000]] = [np.nan, np.inf, -0.0, 5e-324, 9e6]
    return cat(service, values.tobytes(), datatype="MPI_DOUBLE"), values


def test_csv_keeps_every_cell_and_neutralises_only_formulas(service, table):
    assert export(service, table, "results.csv", exact="true").read().decode() == TABLE
    expected = texts(io.StringIO(TABLE))
    expected.loc[[1, 3], "note"] = ["'=1+1", "'-2+3"]
    expected.insert(0, "index", list("0123"))
    expected.insert(0, "rank", list("0012"))
    found = texts(export(service, table, "results.csv", provenance="true"))
    pd.testing.assert_frame_equal(found, expected)


def test_json_lines_and_npy_give_a_table_its_types(service, table):
    rows = [json.loads(line) for line in export(service, table, "results.jsonl", provenance="true")]
    assert rows[2] == {"rank": 1, "index": 2, "id": "009", "note": "東京", "x": None, "n": 2**53 + 1}
    frame = pd.read_json(export(service, table, "results.jsonl"), lines=True, dtype=False)
    assert list(frame["note"]) == ['a, "b"\nc', "=1+1", "東京", "-2+3"]
    array = np.load(export(service, table, "results.npy"))
    assert array.dtype == np.dtype([("id", "U3"), ("note", "U8"), ("x", "f8"), ("n", "i8")])
    assert array[1].tolist() == ("008", "=1+1", 0.1 + 0.2, -2)
    assert (np.isnan(array["x"][2]), array["n"][2]) == (True, 2**53 + 1)


def test_doubles_read_back_to_the_same_bits_with_their_ranks(service, doubles):
    job, values = doubles
    file = export(service, job, "results.csv", provenance="true")
    frame = pd.read_csv(file, float_precision="round_trip")
    assert list(frame) == ["rank", "index", "value"]
    assert frame["value"].to_numpy().tobytes() == values.tobytes()
    assert np.array_equal(frame["index"], np.arange(len(values)))
    assert np.array_equal(frame["rank"], np.repeat([0, 1, 2], [166_667, 166_667, 166_666]))
    assert export(service, job, "results.npy").read() == npy(values)


def test_any_page_of_rows_can_be_had(service, doubles):
    job, values = doubles
    for start in [9, 131_070, 166_665, 499_998, 500_000, 2**63]:
        page = json.load(export(service, job, "results/rows", **{"from": start, "limit": 4}))
        wanted = range(start, min(start + 4, len(values)))
        found = [(row["index"], row["rank"], float(row["cells"][0])) for row in page["rows"]]
        assert found == [(index, index // 166_667, values[index]) for index in wanted]
        assert page["total"] == len(values)


def test_the_summary_is_that_of_every_value(service, doubles):
    job, values = doubles
    lacking = f"SELECT count(*) FROM chunks WHERE job_id = {job['id']} AND rows > 10000 AND summary IS NULL"
    assert service.sql(lacking) == "0"
    (column,) = json.load(export(service, job, "results/summary"))["columns"]
    finite = values[np.isfinite(values)]
    assert (column["numbers"], column["missing"], column["infinite"]) == (len(finite), 1, 1)
    assert (column["min"], column["max"]) == (0, 9e6)
    assert [column["mean"], column["deviation"]] == pytest.approx([finite.mean(), finite.std(ddof=1)])
    for point in column["points"][1:]:
        stretch = values[point["index"] :][: point["rows"]]
        assert (point["min"], point["max"]) == (stretch.min(), stretch.max())
    assert sum(point["rows"] for point in column["points"]) == len(values)
    histogram = column["histogram"]
    for series, part in zip(histogram["series"], np.array_split(values, 3), strict=True):
        edges = histogram["start"] + histogram["width"] * np.arange(len(series["counts"]) + 1)
        assert series["counts"] == np.histogram(part[np.isfinite(part)], edges)[0].tolist()
    assert json.load(export(service, job, "results/summary"))["columns"] == [column]


def test_records_become_named_columns(service):
    fields = [("host", "S6"), ("ok", "?"), ("at", "f4", (2,)), ("z", "c16"), ("wide", "g")]
    records = np.zeros(2, np.dtype(fields, align=True))
    records[0] = (b"=a,b", True, [0.1, 2], 1 - 2j, np.longdouble(1) / 3)
    job = cat(service, npy(records))
    first = texts(export(service, job, "results.csv")).iloc[0].to_dict()
    assert np.longdouble(first.pop("wide")) == records["wide"][0]
    assert first == {
        "host": "'=a,b",
        "ok": "true",
        "at[0]": "0.1",
        "at[1]": "2.0",
        "z.real": "1.0",
        "z.imag": "-2.0",
    }
    assert export(service, job, "results.npy").read() == npy(records)


def test_tiles_keep_their_shape_and_the_rank_behind_each_element(service):
    image = np.arange(61 * 81, dtype="f4").reshape(61, 81)
    tiles = {"by": "tiles", "grid": [2, 2]}
    job = cat(service, image.tobytes(), 4, tiles, datatype="MPI_FLOAT", shape=[61, 81])
    assert export(service, job, "results.npy").read() == npy(image)
    frame = pd.read_csv(export(service, job, "results.csv", provenance="true"))
    owners = 2 * (np.arange(61) >= 31)[:, None] + (np.arange(81) >= 41)
    assert np.array_equal(frame["rank"], owners.ravel())
    assert np.array_equal(frame["value"], image.ravel())
    page = json.load(export(service, job, "results/rows", **{"from": 40 * 81 + 40, "limit": 2}))
    assert [(row["rank"], row["cells"]) for row in page["rows"]] == [(2, ["3280.0"]), (3, ["3281.0"])]


def test_slices_with_no_last_newline_do_not_run_together(service):
    job = service.run(ranks=3, command=["sh", "-c", r'printf "\n-r$GATHERBOARD_RANK"'])
    assert service.result(job) == b"\n-r0\n\n-r1\n\n-r2"
    assert list(texts(export(service, job, "results.csv"))["line"]) == ["", "'-r0", "", "'-r1", "", "'-r2"]
    assert np.load(export(service, job, "results.npy")).tolist() == ["", "-r0", "", "-r1", "", "-r2"]


def test_a_blank_line_after_a_table_is_kept_but_is_no_row(service):
    command = ["sh", "-c", r'printf "a,b\r\n$GATHERBOARD_RANK,x\r\n\n"']
    job = service.run(ranks=2, command=command, output={"format": "csv"})
    assert service.result(job) == b"a,b\r\n0,x\r\n1,x\r\n\n"
    assert (
        export(service, job, "results.csv", provenance="true").read() == b"rank,index,a,b\n0,0,0,x\n1,1,1,x\n"
    )


def test_a_failed_job_gives_its_rows_only_when_asked_for_a_part(service):
    script = 'test $GATHERBOARD_RANK != 1 && echo "row $GATHERBOARD_RANK"'
    job = service.run(ranks=3, command=["sh", "-c", script])
    for name in ["results", "results.csv", "results.jsonl", "results.npy", "results/rows", "results/summary"]:
        refusal = service.request("GET", f"/jobs/{job['id']}/{name}")
        assert (refusal.status_code, "partial=true" in refusal.json()["detail"]) == (409, True)
    answer = service.get(f"/jobs/{job['id']}/results.csv", partial="true", provenance="true")
    assert answer.text == "rank,index,line\n0,0,row 0\n2,1,row 2\n"
    assert "partial.csv" in answer.headers["Content-Disposition"]
    frame = texts(export(service, job, "contributions.csv"))
    assert frame[["rank", "count", "displacement", "state", "exit_code"]].values.tolist() == [
        ["0", "1", "0", "succeeded", "0"],
        ["1", "0", "1", "failed", "1"],
        ["2", "1", "1", "succeeded", "0"],
    ]
    assert int(frame["checksum"][2], 16) == zlib.crc32(b"row 2\n")


def test_findings_are_those_of_the_report(service):
    command = ["printf", r"i,v\n0,a\n"]
    job = service.run(ranks=2, command=command, output={"format": "csv", "index": "i"})
    frame = texts(export(service, job, "findings.csv"))
    assert frame[["rule", "severity", "ranks"]].values.tolist()[0] == ["write-overlap", "error", "0 1"]
    assert list(frame["message"]) == [one["message"] for one in service.report(job)["findings"]]


def test_a_bad_option_is_a_problem_that_names_it(service, table):
    answer = service.request("GET", f"/jobs/{table['id']}/results.csv?provenance=maybe")
    assert (answer.status_code, answer.headers["Content-Type"]) == (422, "application/problem+json")
    assert "provenance" in answer.json()["detail"]


def test_damage_in_the_store_breaks_the_download(service):
    job = service.run(ranks=2, command=["seq", "300000"])
    service.sql(f"UPDATE chunks SET data = set_byte(data, 0, 120) WHERE job_id = {job['id']} AND slice = 1")
    for name in ["results", "results.csv", "results.jsonl"]:
        with pytest.raises((requests.exceptions.ChunkedEncodingError, requests.ConnectionError)):
            export(service, job, name)
    assert service.cli("export", job["id"]).returncode == 1


def test_a_job_deleted_during_its_download_breaks_it(service):
    """The CSV is 200 MB, far more than the sockets between the two can hold."""
    job = service.run(ranks=1, command=["head", "-c", "16000000", "/dev/zero"], output={"format": "binary"})
    path = f"/jobs/{job['id']}"
    with service.request("GET", f"{path}/results.csv?provenance=true", stream=True) as answer:
        parts = answer.iter_content(1 << 16)
        assert next(parts).startswith(b"rank,index,value\n")
        assert service.request("DELETE", path).ok
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            sum(map(len, parts))


def test_a_replay_that_keeps_nothing_has_no_result(service):
    layout = {"collective": "gather", "datatype": "MPI_INT", "count": 2, "ranks": 2}
    job = service.run(kind="replay", layout=layout, store=False)
    answer = service.request("GET", f"/jobs/{job['id']}/results.csv?partial=true")
    assert (answer.status_code, "store: true" in answer.json()["detail"]) == (409, True)


def test_the_picture_of_a_large_array_comes_from_what_was_stored_beside_it(service):
    image = np.arange(2000 * 1500, dtype="f8").reshape(2000, 1500)
    job = cat(service, npy(image), 2, {"by": "tiles", "grid": [2, 1]})
    mine = f"job_id = {job['id']}"
    stored = until(lambda: service.sql(f"SELECT body FROM details WHERE {mine} AND kind = 'image'"))
    assert json.loads(stored)["values"] == image[::8, ::6].ravel().tolist()

    def pictures():
        page = requests.get(
            f"{service.url}/jobs/{job['id']}", headers={"Authorization": f"Bearer {service.token}"}
        )
        assert page.status_code == 200
        return re.findall(r"data:image/[^\"]+", page.text)

    drawn = pictures()
    service.sql(f"DELETE FROM details WHERE {mine}")
    # Reading any of these chunks would now fail.
    service.sql(f"UPDATE chunks SET checksum = -1 WHERE {mine} AND first_row > 0 AND rows > 50000")
    assert drawn and pictures() == drawn
