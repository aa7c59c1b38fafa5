"""The host-file launcher, across two hosts that share no disk with the service."""

import signal
import subprocess
import tempfile
import time

import jobs
import psutil
import pytest
import requests
from harness import EXAMPLES, GATHERBOARD, clean_env, named, until
from lab import BUILDS, MPICH, OPENMPI4, SHARED, WAYS, sh
from launchers import write_launchers

each_way = pytest.mark.parametrize(("build", "way"), WAYS, ids=[f"{b.name}-{way}" for b, way in WAYS])
each_build = pytest.mark.parametrize("build", BUILDS, ids=lambda build: build.name)
PATIENCE = 6
# For the service to store the ending and stop the launcher, on a busy machine.
SLACK = 10


def spread(build=OPENMPI4, way=None, **keys):
    """The master and ranks 0 and 1 on node1, ranks 2 and 3 on node2."""
    usual = {"hostfile": build.hostfile(node1=3, node2=2), "start_workers": way or build.ways[0]}
    return build.launcher("hostfile", **usual | keys)


def fails_within(seconds, service, job):
    started = time.monotonic()
    job = service.wait(job["id"])
    assert job["state"] == "failed", job
    assert time.monotonic() - started < seconds + SLACK, job["summary"]
    return job["summary"]


@each_way
def test_run_and_replay_reach_hosts_with_disks_of_their_own(serve, hosts, build, way):
    service = serve(lab=spread(build, way, env={"SITE": "north hall"}))
    job = jobs.scale(service)
    assert (job["launch"]["launcher"], job["launch"]["start_workers"]) == ("lab", way)
    assert jobs.hosts_of(service, job) == ["node1", "node1", "node2", "node2"]
    signed_in = {"Authorization": f"Bearer {service.token}"}
    page = requests.get(f"{service.url}/jobs/{job['id']}?by=host", headers=signed_in, timeout=60).text
    table = page[page.index("By host") :].split("</table>")[0]
    assert (table.count(">node1<"), table.count(">node2<")) == (1, 1)
    assert jobs.hosts_of(service, jobs.replay(service)) == ["node1", "node1", "node2", "node2"]

    look = f'test -e {service.data_dir} || echo "$SITE"; env | grep -c "JOB_TOKEN" || true'
    assert service.result(service.run(ranks=4, command=["sh", "-c", look])) == b"north hall\n0\n" * 4
    until(lambda: all(host.is_clean() for host in hosts))


def test_an_operators_own_forwarded_variables_go_along(serve):
    env = {"SITE": "north", "HALL": "2"}
    service = serve(
        option=spread(command=["mpiexec", "-x", "HALL"], env=env),
        listed=spread(env=env | {"OMPI_MCA_mca_base_env_list": "HALL"}),
    )
    for name in ("option", "listed"):
        job = service.run(ranks=4, command=["sh", "-c", "echo $SITE $HALL"], launcher=name)
        assert service.result(job) == b"north 2\n" * 4


@each_build
def test_a_trace_runs_in_a_shared_folder(serve, build):
    service = serve(lab=spread(build, shared_dir=str(SHARED)))
    jobs.trace(service, build)
    until(lambda: not list(SHARED.glob("gatherboard-*")))


@each_way
def test_cancel_leaves_nothing_on_any_host_and_no_command_line_has_the_token(serve, hosts, build, way):
    service = serve(lab=spread(build, way))
    job = jobs.linger(service)
    [supervisor] = service.job_processes("supervise")
    token = supervisor.environ()["OMPI_GATHERBOARD_ENV"].split('TOKEN":"')[1].split('"')[0]
    lines = [" ".join(one.info["cmdline"] or []) for one in psutil.process_iter(["cmdline"])]
    assert "sleep 600" in lines
    assert [line for line in lines if token in line] == []
    jobs.cancel(service, job)
    assert jobs.keeps_its_half(service, job)
    until(lambda: all(host.is_clean() for host in hosts), 20)


@each_build
def test_a_killed_service_leaves_nothing_on_any_host(serve, hosts, build):
    service = serve(lab=spread(build))
    job = jobs.linger(service)
    service.stop(signal.SIGKILL)
    until(lambda: all(host.is_clean() for host in hosts), 20)
    service.start()
    assert service.wait(job["id"])["state"] == "failed"


@each_way
def test_a_cut_link_names_the_host_which_then_clears_up_by_itself(serve, hosts, build, way):
    service = serve(lab=spread(build, way, lost_after_s=PATIENCE))
    job = jobs.linger(service)
    hosts[1].cut()
    summary = fails_within(PATIENCE, service, job)
    assert summary.startswith("Lost host node2 (ranks 2 to 3): the master, on node1, heard nothing for 6 s.")
    assert jobs.keeps_its_half(service, job)
    until(lambda: not named(hosts[1].processes(), "sleep"), 2 * PATIENCE + SLACK)
    # The MPI's own daemon may wait longer.
    hosts[1].power_off()
    until(hosts[0].is_clean, 20)


def test_a_job_with_retries_goes_on_without_a_lost_host(serve, hosts):
    service = serve(lab=spread(lost_after_s=PATIENCE))
    job = jobs.linger_once(service, tempfile.mkdtemp(dir=SHARED))
    hosts[1].power_off()
    jobs.outlives(service, job, "Lost host node2")
    assert jobs.hosts_of(service, job) == ["node1"] * 4


def test_rows_and_kept_files_come_from_hosts_with_disks_of_their_own(serve):
    service = serve(lab=spread())
    command = ["sh", "-c", "hostname > $0.txt; echo $0", "{}"]
    source = service.lines(range(4))
    job = service.run(ranks=4, command=command, input=source, each=True, keep=["*.txt"])
    assert service.result(job) == b"0\n1\n2\n3\n"
    kept = service.get(f"/jobs/{job['id']}/outputs").json()["outputs"]
    found = [service.get(one["url"].removeprefix("/api/v1")).text for one in kept]
    assert found == ["node1\n"] * 2 + ["node2\n"] * 2


def test_a_host_that_loses_power_is_named_within_30_seconds(serve, hosts):
    service = serve(lab=spread())
    job = jobs.linger(service)
    hosts[1].power_off()
    assert fails_within(30, service, job).startswith("Lost host node2 (ranks 2 to 3)")
    assert jobs.keeps_its_half(service, job)
    hosts[1].mend()
    jobs.scale(service)


@each_build
def test_the_masters_host_is_named_when_it_is_lost(serve, hosts, build):
    service = serve(lab=spread(build, lost_after_s=PATIENCE))
    job = jobs.linger(service)
    hosts[0].power_off()
    assert "node1" in fails_within(2 * PATIENCE, service, job)
    assert jobs.keeps_its_half(service, job)
    until(hosts[1].is_clean, 20)


def test_a_host_that_holds_the_whole_job_is_named_when_it_is_lost(serve, hosts):
    # No worker is left to tell, and MPICH's mpiexec names no host even if it is first to notice.
    service = serve(lab=spread(MPICH, hostfile=MPICH.hostfile(node1=5)))
    job = jobs.linger(service)
    hosts[0].power_off()
    assert "on node1," in fails_within(90, service, job)
    assert jobs.keeps_its_half(service, job)


def test_a_trace_fails_if_its_folder_is_not_shared(serve, tmp_path):
    # The first ranks run on the service's own host, and are heard.
    hostfile = OPENMPI4.hostfile(head=2, node2=2)
    service = serve(lab=spread(hostfile=hostfile, shared_dir=str(tmp_path)))
    program = OPENMPI4.compile(EXAMPLES / "trace" / "samples.c")
    job = service.run(kind="trace", ranks=4, command=[program, "fixed"])
    assert (job["state"], job["verdict"]) == ("failed", "unchecked"), job["summary"]
    assert job["summary"].startswith("Some processes left no record."), job["summary"]


def test_a_trace_names_a_lost_host(serve, hosts):
    service = serve(lab=spread(shared_dir=str(SHARED), lost_after_s=PATIENCE))
    job = {"id": service.submit(kind="trace", ranks=4, command=["sleep", "600"])}
    until(lambda: named(hosts[1].processes(), "sleep"))
    hosts[1].power_off()
    summary = fails_within(2 * PATIENCE, service, job)
    assert summary.startswith("Lost host node2."), summary


def test_a_killed_rank_names_its_host(serve, hosts):
    service = serve(lab=spread())
    job = jobs.linger(service)
    program = next(one for one in hosts[1].processes() if one.cmdline()[-1] == jobs.LINGER)
    program.parent().kill()
    assert fails_within(0, service, job).startswith("A rank on node2 was killed by signal 9.")
    until(lambda: all(host.is_clean() for host in hosts), 20)


def test_neither_a_stalled_store_nor_a_busy_program_is_a_lost_host(serve):
    service = serve(lab=spread(lost_after_s=PATIENCE))
    stall = f"BEGIN; LOCK TABLE chunks; SELECT pg_sleep({3 * PATIENCE}); COMMIT"
    work = f"sleep 2; head -c 16000000 /dev/zero; timeout {2 * PATIENCE} sh -c 'while :; do :; done' || true"
    output = {"format": "binary", "datatype": "MPI_DOUBLE"}
    job = {"id": service.submit(ranks=4, command=["nice", "sh", "-c", work], output=output)}
    until(lambda: service.contributions(job))
    service.sql(stall)
    job = service.wait(job["id"])
    assert (job["state"], job["result_bytes"]) == ("succeeded", 64_000_000), job["summary"]


@each_build
def test_an_unreachable_host_gives_the_launchers_own_message(serve, hosts, build):
    service = serve(lab=spread(build))
    hosts[1].power_off()
    # With its address still cached, ssh would take two minutes.
    sh("ip", "neighbour", "flush", "all")
    job = service.run(ranks=4, command=["true"])
    assert job["state"] == "failed"
    assert "ssh: connect to host node2 port 22" in job["summary"]
    until(hosts[0].is_clean, 20)


@pytest.mark.parametrize("way", OPENMPI4.ways)
def test_too_few_slots_gives_the_launchers_own_message(serve, way):
    job = serve(lab=spread(way=way)).run(ranks=5, command=["true"])
    assert job["state"] == "failed"
    assert "not enough slots" in job["summary"]


def test_a_service_on_loopback_serves_a_master_on_its_own_host_only(start_service, tmp_path):
    near = OPENMPI4.launcher("hostfile", hostfile=OPENMPI4.hostfile(head=1, node1=2, node2=2))
    wrong = spread(service_url="http://head:7421")
    service = start_service("--launchers", write_launchers(tmp_path, near=near, far=spread(), wrong=wrong))
    assert jobs.hosts_of(service, jobs.scale(service, launcher="near")) == [
        "node1",
        "node1",
        "node2",
        "node2",
    ]
    for name, cause in [("far", "is not the service on head"), ("wrong", "head:7421: Connection refused")]:
        summary = service.run(ranks=2, command=["true"], launcher=name)["summary"]
        assert "node1" in summary and cause in summary and "service_url" in summary


@each_build
def test_doctor_tries_each_launcher(tmp_path, build):
    lost = spread(build, worker="/opt/absent/gatherboard-worker")
    file = write_launchers(tmp_path, good=spread(build, hostfile=build.hostfile(node1=2, node2=1)), lost=lost)
    command = [GATHERBOARD, "doctor", "--launchers", file, "--data-dir", tmp_path]
    done = subprocess.run(command, env=clean_env(), capture_output=True, text=True)
    good = (
        f"ok    launcher good: started 2 workers on node1, node2 and gathered from them, with {build.library}"
    )
    assert good in done.stdout
    assert "MEND  launcher lost" in done.stdout and "/opt/absent/gatherboard-worker" in done.stdout
    assert done.returncode == 1
