"""The .deb, the wheel and `cargo install`, as a newcomer uses them. scripts/test-install.sh builds them."""

import configparser
import json
import os
import re
from pathlib import Path

import pytest
from harness import EXAMPLES, ROOT
from machine import Machine

DOC = "/usr/share/doc/gatherboard"
UNIT = "/lib/systemd/system/gatherboard.service"


@pytest.fixture
def new_machine(tmp_path):
    machines = []

    def make(variable, *more):
        given = [Path(os.environ[variable]), EXAMPLES / "trace" / "samples.c", *more]
        machines.append(Machine(tmp_path, *given))
        machines[-1].run("! command -v gatherboard")
        return machines[-1]

    yield make
    for machine in machines:
        machine.close()


@pytest.fixture
def with_deb(new_machine):
    machine = new_machine("GATHERBOARD_TEST_DEB")
    machine.run("dpkg --install /var/given/*.deb")
    return machine


def serves_runs_and_traces(machine, gatherboard):
    def user(script, code=0):
        return machine.run(script, "newcomer", code)

    def trace():
        report = json.loads(user(f"{gatherboard} trace -n 2 --json -- ./samples", code=1))
        [finding] = [found for found in report["findings"] if found["severity"] == "error"]
        assert (finding["rule"], finding["location"]["file"]) == ("buffer-overrun", "samples.c")

    assert user("id -u") != "0\n"
    user("cp /var/given/samples.c . && mpicc -g samples.c -o samples && (echo x; seq 5) >in.csv")
    trace()
    stop = machine.serve(f"{gatherboard} serve", "newcomer", ".local/share/gatherboard")
    assert user(f"{gatherboard} run -n 2 --input in.csv -- sed s/3/three/") == "x\n1\n2\nthree\n4\n5\n"
    trace()
    curl = 'curl -fsS --noproxy "*" --oauth2-bearer "$(cat .local/share/gatherboard/token)" http://127.0.0.1:7420'
    assert "Rank 1 writes elements 2 to 4" in (page := user(f"{curl}/jobs/2"))
    assert "{" in user(curl + re.search(r'href="(/static/[\w./-]+\.css)"', page)[1])
    stop()


def test_cargo_install_works_for_an_ordinary_user(new_machine):
    machine = new_machine("GATHERBOARD_TEST_INSTALLED")
    machine.run("mkdir .cargo && cp -r /var/given/bin .cargo/", "newcomer")
    serves_runs_and_traces(machine, "~/.cargo/bin/gatherboard")


def with_wheel(new_machine, *more):
    machine = new_machine("GATHERBOARD_TEST_WHEEL", *more)
    install = "python3 -m venv venv && venv/bin/pip install -q --no-index /var/given/*.whl"
    machine.run(f"! command -v cargo && {install}", "newcomer")
    return machine


def test_the_wheel_works_for_an_ordinary_user(new_machine):
    machine = with_wheel(new_machine)
    serves_runs_and_traces(machine, "venv/bin/gatherboard")

    def user(script, code=0):
        return machine.run(script, "newcomer", code)

    assert "Allocate 13" in user("venv/bin/gatherboard check --counts 1,2,4,6 --buffer-len 10", code=1)
    user("mpiexec --oversubscribe -n 2 venv/bin/gatherboard record --out run1 -- ./samples fixed")
    assert "passed: No errors" in user("rm samples; venv/bin/gatherboard report run1")
    assert user("venv/bin/python -c 'import gatherboard; print(gatherboard.run.__name__)'") == "run\n"
    assert "libmpi" not in user("python3 -m zipfile -l /var/given/*.whl")
    assert "mpiexec is not on PATH" in user("PATH=/nowhere venv/bin/gatherboard doctor", code=1)


def test_the_wheel_has_a_worker_for_an_mpich_that_the_loader_would_not_find(new_machine):
    machine = with_wheel(new_machine, ROOT / "target" / "mpi" / "mpich")
    gatherboard = "env PATH=/var/given/mpich/bin:$PATH venv/bin/gatherboard"
    found = machine.run(f"{gatherboard} doctor", "newcomer")
    assert "gatherboard-worker-mpich" in found and "MPICH" in found
    stop = machine.serve(f"{gatherboard} serve", "newcomer", ".local/share/gatherboard")
    script = "echo $GATHERBOARD_RANK$LD_LIBRARY_PATH"
    assert machine.run(f"{gatherboard} run -n 2 -- sh -c '{script}'", "newcomer") == "0\n1\n"
    stop()


def test_the_deb_works_for_an_ordinary_user(with_deb):
    serves_runs_and_traces(with_deb, "gatherboard")


def test_the_deb_has_completions_docs_licences_and_what_it_needs(with_deb):
    run = with_deb.run
    completes = (
        ". /usr/share/bash-completion/completions/gatherboard; COMP_WORDS=(gatherboard tra); COMP_CWORD=1"
    )
    assert (
        run(f'{completes}; _gatherboard gatherboard tra gatherboard; echo "${{COMPREPLY[@]}}"') == "trace\n"
    )
    assert run("head -1 /usr/share/zsh/vendor-completions/_gatherboard") == "#compdef gatherboard\n"
    run("grep -q 'complete -c gatherboard' /usr/share/fish/vendor_completions.d/gatherboard.fish")
    run(f"cd {DOC}; cat copyright LICENSE-MIT LICENSE-APACHE docs/install.md examples/index.json", "newcomer")
    assert all(name in run(f"cat {DOC}/LICENSE-THIRD-PARTY") for name in ("axum v", "gimli v", "idiomorph"))
    depends = run("dpkg-query -W -f '${Depends}' gatherboard")
    assert all(name in depends for name in ("libc6 (>=", "libopenmpi", "openmpi-bin", "postgresql"))
    assert run("dpkg --verify gatherboard") == ""


def start_unit(machine):
    """Does what systemd would. Returns a function that stops the service."""
    unit = configparser.ConfigParser()
    unit.read_string(machine.run(f"cat {UNIT}"))
    service = unit["Service"]
    machine.run(service["ExecStartPre"].removeprefix("+"))
    return machine.serve(f"setpriv --no-new-privs {service['ExecStart']}", service["User"], "~")


@pytest.mark.parametrize("first", ["root", "package"])
def test_root_and_the_unit_take_turns_with_the_data_folder(new_machine, first):
    machine = new_machine("GATHERBOARD_TEST_DEB")
    run, install = machine.run, "dpkg --install /var/given/*.deb 2>&1"
    run("dpkg --extract /var/given/*.deb /var/built; seq 3 >/var/in.txt")
    own = "/var/built/usr/bin/gatherboard"
    if first == "package":
        run(install)
    for turn in (1, 2):
        stop = machine.serve(f"{own} serve", "root", "/var/lib/gatherboard")
        assert "Another service is using" in run(install)
        run(f"cd /var; echo {turn} >>in.txt")
        rows = run(f"cd /var; {own} run -n 2 --input in.txt -- cat")
        stop()
        stop = start_unit(machine)
        # The rerun reads the upload that root's service stored.
        assert run(f"gatherboard rerun {2 * turn - 1}") == rows == run("cat /var/in.txt")
        stop()


def test_the_units_command_works_as_its_user_and_a_purge_keeps_the_data(with_deb):
    run = with_deb.run
    assert "gatherboard" not in run(f"systemd-analyze verify {UNIT} 2>&1")
    assert run("find /etc/systemd -name 'gatherboard*'") == ""
    stop = start_unit(with_deb)
    # Root's client finds this service by itself, and no other user can read its token.
    assert run("cd /; gatherboard run -n 2 -- id -un") == "gatherboard\n" * 2
    run("cat /var/lib/gatherboard/token", "newcomer", code=1)
    run("mkdir -m 700 /root/own /root/own/deep; cp /bin/true /root/own/mine")
    for script, closed in {
        "cd /root/own; gatherboard run -n 1 -- id": "folder /root/own",
        "cd /root/own/deep; gatherboard run -n 1 -- id": "folder /root/own/deep",
        "cd /root/own; gatherboard trace -n 1 -- id": "folder /root/own",
        "cd /; gatherboard run -n 1 -- /root/own/mine": "and /root/own",
        "cd /; PATH=/root/own:$PATH gatherboard run -n 1 -- mine": "and /root/own",
        "cd /; gatherboard trace -n 1 -- /root/own/mine": "folder of `/root/own/mine`",
    }.items():
        assert f"{closed} is closed to the user that jobs run as" in run(f"{script} 2>&1", code=1)
    stop()
    run("dpkg --purge gatherboard")
    run("test ! -e /usr/bin/gatherboard; test -e /var/lib/gatherboard/postgres/PG_VERSION")
