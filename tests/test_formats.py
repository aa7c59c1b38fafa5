"""Compressed files, Parquet and workbooks as input, and Parquet as an export."""

import datetime as dt
import gzip
import io
import subprocess
import sys
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import EXAMPLES
from test_files import CLEAN, GERMAN, npy, spec, through_cat

NAMES = ["id", "name", "mass"]
ROWS = [["007", "Zoë", 1.5], ["008", "Lee, A", -0.25], ["009", "two\nlines", 1234.5], ["010", " Bo ", 3]]
LONG = ("n,text\n" + "".join(f"{n},row {n * n}\n" for n in range(20_000))).encode()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def refusal(service, content, **options):
    answer = service.request("POST", "/jobs", json=spec(service, content, **options))
    assert answer.status_code == 422, answer.text
    return answer.json()["field"], answer.json()["detail"]


def exported(service, job, **params):
    return pq.read_table(io.BytesIO(service.get(f"/jobs/{job['id']}/results.parquet", **params).content))


AS_PARQUET = parquet(
    {name: [str(row[at]) for row in ROWS] for at, name in enumerate(NAMES)}, row_group_size=3
)
TWO_SHEETS = workbook(Notes=[["read me"]], Masses=[NAMES, *ROWS])


@pytest.mark.parametrize(
    ("saved", "says"),
    [
        (gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()), "Unpacked from gzip"),
        (zstd(GERMAN.encode("cp1252")), "Unpacked from zstd. Read as windows-1252"),
        (AS_PARQUET, "Converted from Parquet"),
        (workbook(Empty=[], Masses=[["Masses"], [], NAMES, *ROWS]), "the sheet `Masses`"),
    ],
    ids=["gzip-members", "zstd", "parquet", "xlsx"],
)
def test_each_form_gives_the_clean_result(service, saved, says):
    job, result = through_cat(service, saved)
    assert (result.decode(), job["verdict"]) == (CLEAN, "passed")
    assert says in job["input"]["detected"]


def test_an_array_is_unpacked_but_plain_bytes_are_not(service):
    values = np.arange(12.0)
    assert through_cat(service, gzip.compress(npy(values)))[1] == npy(values)
    packed = gzip.compress(values.tobytes())
    given = {"file": service.upload("field.f64.gz", packed)}
    for reading, expected in [({"datatype": "MPI_DOUBLE"}, values.tobytes()), ({"format": "binary"}, packed)]:
        assert service.result(service.run(ranks=2, command=["cat"], input=given | reading)) == expected


def test_parquets_types_are_spelled_without_loss(service):
    moment = dt.datetime(1969, 12, 31, 23, 59, 58, 250000)
    cells = {
        "big": (2**64 - 1, pa.uint64(), "18446744073709551615"),
        "small": (-128, pa.int8(), "-128"),
        "single": (0.1, pa.float32(), "0.1"),
        "double": (0.1 + 0.2, pa.float64(), "0.30000000000000004"),
        "money": (Decimal("-0.05"), pa.decimal128(20, 2), "-0.05"),
        "flag": (True, pa.bool_(), "true"),
        "day": (dt.date(1900, 2, 28), pa.date32(), "1900-02-28"),
        "local": (moment, pa.timestamp("us"), "1969-12-31 23:59:58.250"),
        "utc": (moment, pa.timestamp("ms", "UTC"), "1969-12-31 23:59:58.250+00:00"),
        "clock": (dt.time(7, 5), pa.time64("us"), "07:05:00"),
        "key": (uuid.UUID(int=255).bytes, pa.uuid(), "00000000-0000-0000-0000-0000000000ff"),
        "kind": ("a;b", pa.dictionary(pa.int8(), pa.string()), "a;b"),
        "pos.x": ({"x": 4}, pa.struct({"x": pa.int32()}), "4"),
    }
    columns = {name.split(".")[0]: pa.array([value, None], kind) for name, (value, kind, _) in cells.items()}
    job, result = through_cat(service, parquet(columns, compression="zstd"))
    header, values, nulls = [line.split(",") for line in result.decode().splitlines()]
    assert dict(zip(header, values, strict=True)) == {name: cell[2] for name, cell in cells.items()}
    assert (set(nulls), job["input"]["rows"]) == ({'""'}, 2)


def test_a_sheets_cells_keep_their_digits_dates_and_zeros(service):
    def edit(book):
        book["Data"]["B3"].number_format = "00000"
        book["Data"]["C3"].number_format = "0.00"
        book["Data"]["Z40"].number_format = "0.00"
        book["Lookup"].sheet_state = "hidden"

    names = ["zip", "third", "day", "moment", "clock", "flag", "error"]
    row = [501, 1 / 3, dt.date(2024, 2, 1), dt.datetime(2024, 2, 1, 13, 5, 9), dt.time(7, 5), True, "#N/A"]
    saved = workbook(edit, Data=[[], [None, *names], [None, *row]], Lookup=[["a"]])
    expected = "00501,0.3333333333333333,2024-02-01,2024-02-01 13:05:09,07:05:00,TRUE,#N/A"
    assert through_cat(service, saved)[1].decode() == f"{','.join(names)}\n{expected}\n"


@pytest.mark.parametrize(
    ("content", "options", "field", "says"),
    [
        (gzip.compress(LONG)[:-5], {}, "input.file", "starts as gzip, but is cut off"),
        (gzip.compress(LONG)[:-8] + bytes(8), {}, "input.file", "checksum"),
        (zstd(LONG)[:-20], {}, "input.file", "starts as zstd, but is cut off"),
        (AS_PARQUET[:-20], {}, "input.file", "starts as Parquet, but is cut off"),
        (TWO_SHEETS[:-200], {}, "input.file", "zip archive, but is cut off"),
        (gzip.compress(bytes(257) + b"ustar" + bytes(250)), {}, "input.file", "tar archive"),
        (zipped("data.csv", CLEAN), {}, "input.file", "not an .xlsx workbook"),
        (parquet({"id": [1], "tags": [[1, 2]]}), {}, "input.file", "`tags` holds lists"),
        (parquet({"blob": [b"\xff"]}), {}, "input.file", "`blob` holds bytes"),
        (AS_PARQUET, {"dialect": {"delimiter": ";"}}, "input.dialect.delimiter", "Parquet"),
        (AS_PARQUET, {"datatype": "MPI_BYTE"}, "input.datatype", "Parquet"),
        (workbook(Data=[["a", "b"], [1, "=A2*2"]]), {}, "input.file", "Cell B2"),
        (TWO_SHEETS, {}, "input.sheet", "`Notes`, `Masses`"),
        (TWO_SHEETS, {"sheet": "Mass"}, "input.sheet", "no sheet `Mass`"),
        (CLEAN, {"sheet": "Masses"}, "input.sheet", "Only an .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(service, content, options, field, says):
    named, detail = refusal(service, content, **options)
    assert named == field and says in detail, detail


def test_what_unpacks_past_the_upload_limit_is_refused_and_leaves_nothing(start_service):
    own = start_service("--max-upload", "1MiB")
    rows = b"a\n" * (4 << 20)
    repeated = parquet({"text": ["x" * 1000] * 5000})
    bombs = [gzip.compress(rows), zstd(rows), repeated, zipped("xl/workbook.xml", rows)]
    for bomb in bombs:
        assert "unpacks to more than 1 MiB" in refusal(own, bomb)[1]
    assert sum(file.stat().st_size for file in (own.data_dir / "files").iterdir()) == sum(map(len, bombs))


def test_a_column_of_parquet_has_one_type_over_all_its_cells(service):
    count = 120_000
    cells = {
        "zip": ["10001"] * (count - 1) + ["00501"],
        "n": [*map(str, range(2**53, 2**53 + count - 1)), ""],
        "x": ["1"] * (count - 1) + ["0.30000000000000004"],
        "flag": ["True", "false"] * (count // 2),
        "hash": ["12e4"] * (count - 1) + ["12e45678"],
        "note": ["NA", ""] * (count // 2 - 1) + ["=1+1", "é"],
    }
    table = "\n".join(map(",".join, [cells, *zip(*cells.values(), strict=True)])) + "\n"
    job, _ = through_cat(service, table)
    expected = {
        "zip": cells["zip"],
        "n": [*range(2**53, 2**53 + count - 1), None],
        "x": [1.0] * (count - 1) + [0.1 + 0.2],
        "flag": [True, False] * (count // 2),
        "hash": cells["hash"],
        "note": [cell or None for cell in cells["note"]],
    }
    assert exported(service, job).equals(pa.table(expected))
    exact = exported(service, job, exact="true", provenance="true")
    assert exact.column_names == ["rank", "index", *cells]
    assert exact["x"].to_pylist() == cells["x"]
    assert exact["index"].to_pylist() == list(range(count))
    assert exact["rank"].to_pylist() == [0] * 40_000 + [1] * 40_000 + [2] * 40_000
    assert (
        pq.ParquetFile(io.BytesIO(service.get(f"/jobs/{job['id']}/results.parquet").content)).num_row_groups
        > 1
    )


def test_records_leave_as_parquet_in_their_own_types(service):
    fields = [("a", "u1"), ("b", "<i2"), ("c", "<u8"), ("d", "<f4"), ("e", "<f8"), ("f", "?"), ("g", "<U3")]
    rows = [(255, -3, 2**64 - 1, 0.1, -np.inf, True, "Zoë"), (0, 7, 1, 3e38, 5e-324, False, "")]
    records = np.array(rows, fields)
    job, _ = through_cat(service, npy(records))
    assert exported(service, job).equals(pa.table({name: records[name] for name, _ in fields}))


def test_an_empty_or_partial_result_as_parquet(service):
    job = service.run(ranks=1, command=["echo", "a,a"], output={"format": "csv"})
    assert (exported(service, job).column_names, exported(service, job).num_rows) == (["a", "a.1"], 0)
    job = service.run(ranks=1, command=["true"], output={"format": "csv"})
    assert exported(service, job).num_rows == 0
    job = service.run(ranks=1, command=["sh", "-c", "echo a; echo; exit 1"])
    assert service.request("GET", f"/jobs/{job['id']}/results.parquet").status_code == 409
    assert exported(service, job, partial="true").to_pydict() == {"line": ["a", ""]}


def test_the_example_gives_one_result_from_each_file_and_duckdb_reads_it(service, tmp_path):
    folder, program = EXAMPLES / "formats", ["--", "python3", "../score/score.py"]
    refused = service.cli("run", "-n", 2, "--input", "readings.xlsx", *program, cwd=folder, text=True)
    assert refused.returncode == 2 and "--sheet: " in refused.stderr and "`Readings`" in refused.stderr
    tables = []
    for given in [["readings.csv.gz"], ["readings.parquet"], ["readings.xlsx", "--sheet", "Readings"]]:
        assert service.cli("run", "-n", 2, "--input", *given, *program, cwd=folder).returncode == 0
        assert service.cli("export", "--format", "parquet", "-o", tmp_path / "out.parquet").returncode == 0
        tables.append(pq.read_table(tmp_path / "out.parquet"))
    assert tables[0].equals(tables[1]) and tables[0].equals(tables[2]) and tables[0]["id"][0].as_py() == "001"
    lines = subprocess.check_output(
        [sys.executable, folder / "by_site.py", tmp_path / "out.parquet"], text=True
    )
    assert lines.splitlines()[0].endswith(f"the best {max(tables[0]['score'].to_pylist())}")
