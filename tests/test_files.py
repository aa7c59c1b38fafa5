"""Input files as people save them, and what each slice's program is given."""

import io
import json

import numpy as np
import pytest

CLEAN = 'id,name,mass\n007,Zoë,1.5\n008,"Lee, A",-0.25\n009,"two\nlines",1234.5\n010, Bo ,3\n'
GERMAN = 'id;name;mass\n007;Zoë;1,5\n008;Lee, A;-0,25\n009;"two\nlines";1.234,5\n010; Bo ;3\n'
TABS = 'id\tname\tmass\n007\tZoë\t1.5\n008\tLee, A\t-0.25\n009\t"two\nlines"\t1234.5\n010\t Bo \t3\n'


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def spec(service, content, ranks=3, command=("cat",), split=None, **input_fields):
    given = {"file": service.upload("input", content)} | input_fields
    return {"kind": "run", "ranks": ranks, "command": command, "input": given, "split": split}


def through_cat(service, content, **options):
    job = service.run(**spec(service, content, **options))
    assert job["state"] == "succeeded", job["summary"]
    return job, service.result(job)


@pytest.mark.parametrize(
    ("saved", "says"),
    [
        (CLEAN.encode(), ["used as it is"]),
        (CLEAN.rstrip().encode("utf-8-sig"), ["byte-order mark", "no final newline"]),
        (TABS.replace("\n", "\r\n").encode("utf-16"), ["UTF-16LE", "tabs", "CRLF"]),
        (
            f"Masses;;\n;;\n{GERMAN};;\n".encode("cp1252"),
            ["windows-1252", "semicolons", "decimal commas", "2 lines at the top", "1 empty row"],
        ),
        (f"sep=;\n{GERMAN}".encode(), ["semicolons", "1 line at the top"]),
    ],
    ids=["clean", "bom", "unicode-text", "german-excel", "sep-line"],
)
def test_each_saved_form_gives_the_clean_result_and_says_what_it_was(service, saved, says):
    job, result = through_cat(service, saved)
    assert result.decode() == CLEAN
    assert [words for words in says if words not in job["input"]["detected"]] == []
    assert [one["count"] for one in service.contributions(job)] == [2, 1, 1]


def test_an_ambiguous_number_is_refused_until_an_option_settles_it(service, tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("item;price\nnail;2\nsaw;1,234\n")
    refused = service.cli("run", "-n", 2, "--input", path, "--", "cat", text=True)
    assert refused.returncode != 0
    assert "Line 3 has `1,234`" in refused.stderr
    for mark, cell in [(",", "1.234"), (".", '"1,234"')]:
        ran = service.cli("run", "-n", 2, "--input", path, "--decimal", mark, "--", "cat", text=True)
        assert ran.stdout == f"item,price\nnail,2\nsaw,{cell}\n", ran.stderr


@pytest.mark.parametrize(
    ("content", "options", "field", "says"),
    [
        (b"a,b\n1,2\n3\n", {}, "input.file", "Line 3 has 1 field"),
        (b"", {}, "input.file", "no header"),
        (b"PK\x03\x04rest", {}, "input.file", "workbook"),
        (b"a\n1\n", {"dialect": {"encoding": "klingon"}}, "input.dialect.encoding", "klingon"),
        (npy(np.array([{}])), {}, "input.file", "Python objects"),
        (npy(np.zeros(4))[:-1], {}, "input.file", "promises 32 bytes"),
        (npy(np.zeros(4)), {"datatype": "MPI_INT"}, "input.datatype", "<f8"),
        (bytes(12), {"datatype": "MPI_DOUBLE"}, "input.datatype", "12 bytes"),
        (bytes(12), {"datatype": "MPI_INT", "shape": [2, 2]}, "input.shape", "holds 3"),
        (bytes(12), {"split": {"by": "tiles", "grid": [2, 2]}}, "input.shape", "shape"),
        (npy(np.zeros((2, 2, 2))), {"split": {"by": "tiles", "grid": [2, 2]}}, "split.grid", "3 axes"),
        (b"a\n" * 200_002, {"split": {"by": "dynamic", "rows": 2}}, "split.rows", "at least 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_does_not_fit_is_refused_with_its_field(service, content, options, field, says):
    answer = service.request("POST", "/jobs", json=spec(service, content, **options))
    assert (answer.status_code, answer.json()["field"]) == (422, field)
    assert says in answer.json()["detail"]


@pytest.mark.parametrize(
    "split", [{"halo": 20_000}, {"by": "dynamic", "rows": 7001, "halo": 1}], ids=["halo", "dynamic"]
)
def test_slices_of_a_long_table_start_and_end_on_its_records(service, split):
    table = "n,text\n" + "".join(f'{n},"é\n{"," * (n % 7)}"\n' for n in range(50_000))
    job, result = through_cat(service, table.replace("\n", "\r\n"), split=split)
    assert (job["input"]["rows"], result == table.encode()) == (50_000, True)


def test_lines_are_not_read_as_a_table(service):
    _, result = through_cat(service, b'a;"b\r\n\r\n1,5', format="lines")
    assert result == b'a;"b\n\n1,5\n'


def test_a_table_with_no_rows_is_run_once(service):
    assert through_cat(service, "a,b\n", split={"by": "dynamic"})[1] == b"a,b\n"


RECORDS = np.array(
    [(n, [n / 3, -n], "é" * n) for n in range(5)],
    np.dtype([("id", "u1"), ("at", "f8", (2,)), ("温度", "U4")], align=True),
)
CUBE = np.arange(5 * 7 * 3, dtype="i2").reshape(5, 7, 3)


@pytest.mark.parametrize(
    ("array", "split"),
    [
        (RECORDS, None),
        (CUBE, {"halo": 1}),
        (np.asfortranarray(CUBE.astype(">f4")), {"by": "dynamic", "rows": 2}),
        (CUBE, {"by": "tiles", "grid": [2, 3, 1], "halo": 1}),
        (CUBE, {"by": "tiles", "grid": [1, 2, 4], "halo": 2}),
    ],
    ids=["records", "halo", "fortran-big-endian", "whole-last-axis", "empty-tiles"],
)
def test_an_array_comes_back_as_numpy_would_save_it(service, array, split):
    plain = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("<"), order="C")
    assert through_cat(service, npy(array), split=split)[1] == npy(plain)


def test_a_raw_tile_is_given_with_its_halo(service):
    image = np.arange(5 * 7, dtype="i4").reshape(5, 7)
    show = "import sys; data = sys.stdin.buffer.read(); print(list(data[::4]), file=sys.stderr)"
    command = ["python3", "-c", f"{show}; sys.stdout.buffer.write(data)"]
    tiles = {"by": "tiles", "grid": [2, 2], "halo": 1}
    options = {"datatype": "MPI_INT", "shape": [5, 7], "split": tiles, "command": command}
    job, result = through_cat(service, image.tobytes(), ranks=4, **options)
    assert result == image.tobytes()
    logs = service.get(f"/jobs/{job['id']}/logs").text
    for tile in [image[:4, :5], image[:4, 3:], image[2:, :5], image[2:, 3:]]:
        assert json.dumps(tile.ravel().tolist()) in logs


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_layout_is_read_as_windows_saves_it(service, encoding):
    layout = json.dumps({"collective": "gather", "datatype": "MPI_INT", "count": 1, "ranks": 4})
    headers = {"Content-Type": "application/json"}
    plain, saved = (
        service.request("POST", "/check", data=layout.encode(name), headers=headers)
        for name in ("utf-8", encoding)
    )
    assert (saved.status_code, saved.json()) == (200, plain.json())


def test_slices_are_not_kept_from_a_job_that_read_other_rows(service):
    job = service.run(**spec(service, "n\n1\n2\n", ranks=1, command=["false"]))
    service.sql(f"UPDATE jobs SET input = jsonb_set(input::jsonb, '{{rows}}', '1') WHERE id = {job['id']}")
    answer = service.request("POST", f"/jobs/{job['id']}/rerun", params={"only": "failed"})
    assert (answer.status_code, "other rows" in answer.json()["detail"]) == (409, True)
