"""Keeps a dump of this version for later ones to open: `PYTHONPATH=tests python tests/upgrade/record.py`.

It runs a few jobs, then writes the dump, the uploads and the service's answers to a folder named
after the version. A released version's folder is never written again.
"""

import json
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import BIN, EXAMPLES, GATHERBOARD, ROOT, Service
from upgrade.answers import answers, open_pages

TABLE = '\ufeffname;mass\r\nAda;1,5\r\n"two\nlines";-2,25\r\n=1+1;1000,0\r\nZoë;0,125\r\nBo;7,0\r\n'
RECORDS = """\
import os, struct, sys
rank = int(os.environ["GATHERBOARD_RANK"])
sys.stdout.buffer.write(b"".join(struct.pack("<i4xd", 10 * rank + i, i / 3) for i in range(rank + 2)))
"""
# It does not compress, so it fills blocks.
NOISE = """\
import array, random, sys
random.seed(0)
sys.stdout.buffer.write(array.array("d", [random.random() for _ in range(17_000)]))
"""
FAILS = 'cat; [ "$GATHERBOARD_RANK" != 1 ] || { echo "no such sample" >&2; exit 3; }'
FAILS_ONCE = "if mkdir $TMPDIR/tried 2>&-; then exit 3; fi; echo $0 | tee $0.out"


def specs(service, scratch):
    fields = [
        {"name": "id", "offset": 0, "count": 1, "of": "MPI_INT"},
        {"name": "share", "offset": 8, "count": 1, "of": "MPI_DOUBLE"},
    ]
    shutil.copy(EXAMPLES / "trace" / "samples.c", scratch)
    subprocess.run(["mpicc", "-g", "samples.c", "-o", "samples"], cwd=scratch, check=True)
    lines = (scratch / "samples.c").read_text().splitlines()
    gather = next(number for number, line in enumerate(lines, 1) if "MPI_Gatherv(" in line)
    newest = max(Path(__file__).with_name("recordings").iterdir())
    recording = subprocess.check_output(["tar", "-c", "--owner=0", "--group=0", "-C", newest, "."])
    image = {"file": service.upload("image.u8", bytes(range(30))), "datatype": "MPI_UINT8_T", "shape": [5, 6]}
    return {
        "A table": dict(ranks=3, command=["cat"], input={"file": service.upload("masses.csv", TABLE)}),
        "Binary records": dict(
            ranks=2,
            command=["python3", "records.py"],
            files=[service.upload("records.py", RECORDS)],
            output={"datatype": {"struct": {"fields": fields}}},
        ),
        "Tiles": dict(
            ranks=4, command=["cat"], input=image, split={"by": "tiles", "grid": [2, 2], "halo": 1}
        ),
        "Stored in blocks": dict(
            ranks=1, command=["python3", "-c", NOISE], output={"datatype": "MPI_DOUBLE"}
        ),
        "Verified": dict(
            ranks=2,
            command=["cat"],
            input={"file": service.upload("words.txt", "a\nb\nc\n"), "format": "lines"},
            verify=True,
        ),
        "A failed rank": dict(
            ranks=3,
            command=["sh", "-c", FAILS],
            input={"file": service.upload("samples.txt", "a\nb\nc\nd\ne\nf\n"), "format": "lines"},
        ),
        "A replay": dict(
            kind="replay", layout=json.loads((EXAMPLES / "layouts" / "short-buffer.json").read_text())
        ),
        "A trace": dict(kind="trace", ranks=2, command=["./samples"], cwd=str(scratch)),
        "Compressed": dict(ranks=1, command=["seq", "20000"]),
        "Each row, with kept files and a retry": dict(
            ranks=1,
            command=["sh", "-c", FAILS_ONCE, "{}"],
            input={"file": service.upload("names.txt", "a\nb\n"), "format": "lines"},
            each=True,
            retries=1,
            keep=["*.out"],
        ),
        "A capture": dict(
            kind="trace",
            ranks=2,
            command=["./samples", "fixed"],
            cwd=str(scratch),
            capture=f"samples.c:{gather}",
        ),
        "An import": dict(
            kind="trace",
            ranks=2,
            command=["./kept"],
            files=[service.upload("run.tar", recording)],
            recording="run.tar",
        ),
    }


def anonymous(text, scratch, service):
    """Without this machine's folders and name. It fails on a secret, in `bytea` too."""
    text = text.replace(str(BIN), "/usr/bin").replace(str(scratch), "/home/me/work")
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "node1", text)
    binary = [bytes.fromhex(digits).decode("latin-1") for digits in re.findall(r"\\\\x([0-9a-f]+)", text)]
    for private in (ROOT, scratch.name, f"{Path.home()}/", service.token, service.read_token):
        assert not any(str(private) in part for part in [text, *binary]), private
    return text


def record(service, scratch, folder):
    jobs = [service.run(name=name, **spec) for name, spec in specs(service, scratch).items()]
    assert [job["name"] for job in jobs if job["state"] != "succeeded"] == ["A failed rank", "A trace"], jobs
    assert service.sql("SELECT EXISTS (SELECT FROM attempts) AND bool_or(raw_bytes > 0) FROM chunks") == "t"
    recorded = [
        {"api": answers(service, job["id"]), "pages": list(open_pages(service, job["id"]))} for job in jobs
    ]
    assert service.sql("SELECT EXISTS (SELECT FROM blocks)") == "t"
    # The id of a service that has gone is of no use, and looks like a token.
    service.sql("UPDATE jobs SET service = 'earlier' WHERE service IS NOT NULL")
    command = ["pg_dump", "--no-owner", "--no-privileges", service.database_url()]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # Older releases of psql do not know these commands.
    dump = re.sub(r"(?m)^(\\(un)?restrict .*|--.*)?\n", "", dump)

    shutil.rmtree(folder, ignore_errors=True)
    (folder / "files").mkdir(parents=True)
    for name in service.sql("SELECT hash FROM files").split():
        shutil.copyfile(service.data_dir / "files" / name, folder / "files" / name)
    (folder / "dump.sql").write_text(anonymous(dump, scratch, service))
    lines = "".join(json.dumps(job) + "\n" for job in recorded)
    (folder / "jobs.jsonl").write_text(anonymous(lines, scratch, service))


def main():
    version = subprocess.check_output([GATHERBOARD, "--version"], text=True).split()[-1]
    with tempfile.TemporaryDirectory(prefix="gb-record-") as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        service = Service(scratch / "data", env={"TMPDIR": name, "PATH": "/usr/bin:/bin"})
        try:
            record(service, scratch, Path(__file__).parent / version)
        finally:
            service.stop()


if __name__ == "__main__":
    main()
