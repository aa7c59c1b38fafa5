"""`gatherboard trace` as a command, and a trace as a job of the service."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest
from harness import EXAMPLES, alive, until
from recorded import launched
from traced import PROGRAMS, build, command, faults, legal, line_of, no_service, trace


def run(words, **options):
    options = {"cwd": PROGRAMS, "env": no_service()} | options
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=False, **options)


def trace_job(service, ranks, *program, **spec):
    spec = {"cwd": str(PROGRAMS)} | spec
    return service.submit(kind="trace", ranks=ranks, command=[str(word) for word in program], **spec)


def test_the_report_reads_like_a_compilers_and_stdout_is_the_programs():
    program = build(EXAMPLES / "trace/samples.c", "-g")
    wrong = run(command(4, program), cwd=EXAMPLES / "trace")
    assert (wrong.returncode, wrong.stdout) == (1, "")
    assert "samples.c:36: error: MPI_Gatherv: Rank 3 writes elements 9 to 13" in wrong.stderr
    assert ">   36 |     MPI_Gatherv(mine" in wrong.stderr

    right = run(command(4, program, "fixed"))
    assert (right.returncode, right.stdout) == (0, "kept 14 samples, the last 3.4\n")
    assert "passed: No errors in 8 collective calls at 2 sites." in right.stderr


@pytest.mark.parametrize(
    "words",
    [command(0, "true"), command(2), command(2, "true", options=["--stall", "0"])],
    ids=["ranks", "program", "stall"],
)
def test_wrong_usage_exits_with_2(words):
    assert run(words).returncode == 2


@pytest.mark.parametrize(
    ("name", "words"), [("./absent", "was not found"), ("./faults.c", "is not executable")]
)
def test_a_program_that_cannot_run_is_named(name, words):
    traced = trace(2, name)
    assert (traced.code, traced.report["verdict"]) == (1, "unchecked")
    assert f"`{name}` {words}" in traced.stderr


def test_a_program_linked_to_an_unknown_mpi_is_refused(tmp_path):
    library = "libmpi.so.999"
    source, program = PROGRAMS / "other_mpi.c", tmp_path / "program"
    subprocess.run(
        ["cc", "-shared", "-fPIC", source, f"-Wl,-soname,{library}", "-o", tmp_path / library], check=True
    )
    subprocess.run(
        ["cc", "-DPROGRAM", source, tmp_path / library, f"-Wl,-rpath,{tmp_path}", "-o", program], check=True
    )
    traced = trace(2, program)
    assert (traced.code, traced.report["verdict"]) == (1, "unchecked")
    assert "an MPI that Gatherboard does not know (Elsewhere MPI 9.1)" in traced.stderr


def test_odd_paths_and_a_wrapper_script_reach_spawned_programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t") / "a b=c"
    folder.mkdir()
    program = shutil.copy(faults(), folder / "my program")
    for words in [(program, "spawned_overrun"), ("sh", "-c", '"$0" spawned_overrun; true', program)]:
        trace(1, *words, TMPDIR=str(folder)).only("buffer-overrun", "faults.c", "spawned_overrun")


def test_the_program_gets_the_callers_path_as_it_is():
    path = f"/nowhere:/bin:{os.environ['PATH']}"
    done = run(command(1, "sh", "-c", "echo $PATH"), env=no_service(PATH=path))
    assert done.stdout == f"{path}\n", done.stderr


def test_ctrl_c_still_reports_and_leaves_no_process():
    words = command(2, faults(), "then_sleep")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=PROGRAMS, env=no_service(), text=True, **pipes) as tracer:
        assert tracer.stdout.readline() == "asleep\n"
        family = psutil.Process(tracer.pid).children(recursive=True)
        tracer.send_signal(signal.SIGINT)
        _, said = tracer.communicate(timeout=60)
    assert tracer.returncode == 1
    assert "[op-mismatch]" in said
    assert len(family) >= 5
    assert not any(map(alive, family))


def test_storage_and_memory_do_not_grow_with_the_length_of_the_run():
    # Rank 0 runs this at its end. It lets the collector catch up, then prints the trace folder's size
    # and the collector's peak memory, both in KiB.
    script = """cd "$GATHERBOARD_TRACE_FOLDER"; pid=$$
        for _ in $(seq 300); do [ $(ls | grep -c '[.][0-9]*$') -le 2 ] && break; sleep 0.1; done
        du -sk | cut -f1
        until [ "$(tr '\\0' '\\n' </proc/$pid/cmdline | sed -n 2p)" = collect ]; do
            pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status) || exit
        done
        awk '/^VmHWM/ {print $2}' /proc/$pid/status"""
    sizes = []
    for steps in ["1000", "50000"]:
        done = run(command(2, legal(), "repeats"), env=no_service(STEPS=steps, AFTERWARDS=script))
        assert done.returncode == 0, done.stderr
        sizes.append([int(word) for word in done.stdout.split()[:2]])
    (short_disk, short_memory), (long_disk, long_memory) = sizes
    # Kept whole, the longer run's log would be over 1 MiB more, and a record of each call in memory far more.
    assert long_disk <= short_disk + 256
    assert long_memory <= short_memory + 4096


def test_a_job_has_its_report_and_sites_and_their_layout_opens_in_check(service):
    job = service.wait(trace_job(service, 4, faults(), "heap_gatherv"))
    assert (job["state"], job["verdict"]) == ("failed", "errors")
    assert "stopped before a harmful call" in job["summary"]
    [finding] = [f for f in service.report(job)["findings"] if f["severity"] == "error"]
    site = service.get(f"/jobs/{job['id']}/sites").json()["sites"][0]
    line = line_of("faults.c", "heap_gatherv")
    assert (site["call"], site["place"], site["calls"], site["findings"][0]) == (
        "MPI_Gatherv",
        f"faults.c:{line}",
        4,
        finding,
    )
    assert "MPI_Gatherv(mine" in site["excerpt"]["lines"][line - site["excerpt"]["first_line"]]
    assert [row["send"]["count"] for row in site["ranks"]] == [1, 2, 4, 6]
    assert site["ranks"][0]["receive"]["allocated_bytes"] == 40

    checked = service.request("POST", "/check", json=site["layout"]).json()
    assert [(f["rule"], f["ranks"]) for f in checked["findings"] if f["severity"] == "error"] == [
        ("buffer-overrun", [3])
    ]


def test_the_layouts_of_a_correct_program_are_correct(service):
    job = service.wait(trace_job(service, 4, legal(), "all"))
    assert (job["state"], job["verdict"]) == ("succeeded", "passed")
    sites = service.get(f"/jobs/{job['id']}/sites").json()["sites"]
    collectives = [site for site in sites if site["kind"] == "collective" and "arrier" not in site["call"]]
    assert len({site["call"] for site in collectives}) == 32
    for site in collectives:
        checked = service.request("POST", "/check", json=site["layout"]).json()
        assert checked.get("verdict") == "passed", (site["place"], site["layout"], checked)


def test_repeats_are_folded_and_exported(service):
    job = service.wait(trace_job(service, 2, legal(), "repeats", env={"STEPS": "500"}))
    assert (job["state"], job["verdict"]) == ("succeeded", "passed")
    rows = csv.DictReader(io.StringIO(service.get(f"/jobs/{job['id']}/sites.csv").text))
    broadcasts = [(r["rank"], r["line"], r["calls"], r["bytes"]) for r in rows if r["call"] == "MPI_Bcast"]
    line = str(line_of("legal.c", "repeats"))
    assert broadcasts == [("0", line, "500", "4000"), ("1", line, "500", "4000")]


def test_waiting_is_told_from_computing(service):
    job = service.wait(trace_job(service, 2, legal(), "slow_rank"))
    waiter, sleeper = service.get(f"/jobs/{job['id']}/sites").json()["processes"]
    assert sleeper["computing_seconds"] >= 1.5
    assert waiter["waiting_seconds"] > waiter["computing_seconds"]


def test_a_source_name_is_no_formula_in_the_export(service, tmp_path):
    source = shutil.copy(EXAMPLES / "trace/samples.c", tmp_path / "=cmd().c")
    job = service.wait(trace_job(service, 2, build(source, "-g"), "fixed", cwd=str(tmp_path)))
    for exact, name in [("false", "'=cmd().c"), ("true", "=cmd().c")]:
        rows = csv.DictReader(io.StringIO(service.get(f"/jobs/{job['id']}/sites.csv", exact=exact).text))
        assert {row["file"] for row in rows} == {name}


@pytest.mark.parametrize("end", ["cancel", "timeout", "kill"])
def test_findings_survive_the_end_of_the_job(service, end):
    job_id = trace_job(service, 2, faults(), "then_sleep", **({"timeout_s": 6} if end == "timeout" else {}))
    until(lambda: service.report({"id": job_id})["findings"])
    if end == "cancel":
        service.request("POST", f"/jobs/{job_id}/cancel")
    elif end == "kill":
        [collector] = [p for p in service.job_processes() if p.cmdline()[1:2] == ["collect"]]
        collector.kill()
    job = service.wait(job_id)
    assert (job["state"], job["verdict"]) == ("cancelled" if end == "cancel" else "failed", "errors")
    assert [finding["rule"] for finding in service.report(job)["findings"]] == ["op-mismatch"]
    until(lambda: not service.job_processes())


def test_an_uploaded_program_runs_and_sees_no_token(service):
    script = "#!/bin/sh\nenv | grep -c '^GATHERBOARD_JOB'; echo \"$GREETING\"\n"
    files = [service.upload("look.sh", script)]
    job = service.run(kind="trace", ranks=1, command=["./look.sh"], files=files, env={"GREETING": "grüß"})
    logs = service.get(f"/jobs/{job['id']}/logs").json()["logs"]
    assert "".join(entry["text"] for entry in logs) == "0\ngrüß\n"


def test_the_command_goes_through_a_service_if_there_is_one(service):
    done = service.cli("trace", "-n", 2, "--json", "--", faults(), "roots_differ", cwd=PROGRAMS, text=True)
    assert done.returncode == 1
    assert json.loads(done.stdout) == service.report(service.get("/jobs").json()["jobs"][0])
    assert "finished roots_differ" in done.stderr
    assert f"{service.url}/jobs/" in done.stderr


def test_a_job_gets_the_callers_environment_less_its_secrets(service):
    passed = {"OMP_NUM_THREADS": "3", "LD_LIBRARY_PATH": "/nowhere", "ODD;NAME": 'a="ü";', "EMPTY": ""}
    withheld = ["GH_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "GATHERBOARD_X", "TMPDIR"]
    env = service.env() | passed | dict.fromkeys(withheld, "/withheld")
    env |= {"CHOSEN": "shell", "LARGE": "x" * 60_000, "LARGER": "x" * 80_000}
    done = run(command(1, "env", options=["--env", "CHOSEN=flag"]), env=env)
    seen = dict(line.split("=", 1) for line in done.stdout.splitlines() if "=" in line)
    assert {name: seen.get(name) for name in passed} == passed, done.stderr
    assert (seen["CHOSEN"], len(seen["LARGE"]), "LARGER" in seen) == ("flag", 60_000, False)
    assert "does not get LARGER:" in done.stderr
    assert "/withheld" not in done.stdout
    [job] = service.get("/jobs", limit=1).json()["jobs"]
    assert f"/jobs/{job['id']}" in done.stderr
    assert "/nowhere" not in service.get(f"/jobs/{job['id']}").text


def test_a_cluster_keeps_its_own_environment(start_service, tmp_path):
    (tmp_path / "hosts").write_text("localhost slots=1\n")
    launchers = tmp_path / "launchers.toml"
    launchers.write_text(
        f'default = "hosts"\n[launchers.hosts]\nkind = "hostfile"\nhostfile = "hosts"\nshared_dir = "{tmp_path}"\n'
        '[launchers.hosts.env]\nOMPI_MCA_oob_tcp_if_include = "lo"\n'
    )
    env = start_service("--launchers", str(launchers)).env() | {"GREETING": "hello"}
    for options, said in [([], "[]\n"), (["--launcher", "local"], "[hello]\n")]:
        done = run(command(1, "sh", "-c", 'echo "[$GREETING]"', options=options), env=env)
        assert done.stdout == said, done.stderr


@pytest.mark.parametrize("through_service", [False, True])
def test_stdin_is_forwarded_and_an_idle_pipe_holds_nothing_up(service, tmp_path, through_service):
    env = service.env() if through_service else no_service()
    words = command(2, launched(), "doubles_stdin")
    assert "14\n" in run(words, input="7\n", env=env).stdout
    (tmp_path / "in").write_text("21")
    with (tmp_path / "in").open() as file:
        assert "42\n" in run(words, stdin=file, env=env).stdout
    reader, writer = os.pipe()
    with open(reader) as idle, open(writer, "w"):
        assert run(command(1, "true"), stdin=idle, env=env).returncode == 0


def test_every_part_of_an_mpmd_line_is_traced():
    traced = trace(1, launched(), "mismatched", ":", "-n", 2, launched(), "mismatched")
    assert traced.only("op-mismatch", "launched.c", "mismatched")
    assert "in 3 collective calls" in traced.stderr


def test_a_killed_rank_is_named_with_its_signal():
    traced = trace(3, launched(), "is_killed")
    assert traced.code == 1 and "Rank 1 was killed by signal 9 (SIGKILL) outside MPI" in traced.stderr


def test_a_named_launcher_is_used_and_its_last_words_are_not_the_programs(tmp_path):
    script = tmp_path / "launcher"
    script.write_text(
        '#!/bin/sh\necho "own launcher" >&2\nmpiexec "$@" &\n'
        """trap 'printf "[node:%05d] [ 0] backtrace\\n" $$ >&2; kill $!; wait' TERM\nwait\n"""
    )
    script.chmod(0o755)
    traced = trace(2, launched(), "overruns", options=["--mpiexec", script])
    traced.only("buffer-overrun", "launched.c", "overruns")
    assert "own launcher" in traced.stderr and "backtrace" not in traced.stderr


def test_an_uploaded_source_file_is_quoted(service, tmp_path):
    source = shutil.copy(EXAMPLES / "trace/samples.c", tmp_path)
    files = [service.upload("samples", build(source, "-g").read_bytes())]
    files.append(service.upload("samples.c", (tmp_path / "samples.c").read_bytes()))
    os.remove(source)
    job = service.run(kind="trace", ranks=4, command=["./samples"], files=files)
    site = service.get(f"/jobs/{job['id']}/sites").json()["sites"][0]
    assert any("MPI_Gatherv(mine" in line for line in site["excerpt"]["lines"])


def test_only_a_trace_has_sites(service):
    job = service.run(ranks=1, command=["true"])
    assert service.request("GET", f"/jobs/{job['id']}/sites").status_code == 404
