"""`gatherboard backup` and `restore` on the private database."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import GATHERBOARD, clean_env


def gatherboard(verb, folder, data_dir, code=0):
    command = [GATHERBOARD, verb, folder, "--data-dir", data_dir]
    done = subprocess.run(command, env=clean_env(PGPORT="1"), capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    return done.stderr


def test_a_backup_restores_whole_whatever_the_paths(start_service, commons, tmp_path):
    odd = "100%, it's a long name " * 5
    own = start_service(data_dir=commons / odd)
    source = {"file": own.upload("words.txt", "é\nb\nc\n"), "format": "lines"}
    job = own.run(ranks=2, command=["cat"], input=source)
    gatherboard("backup", tmp_path / odd, own.data_dir)
    assert own.run(ranks=1, command=["true"])["state"] == "succeeded"
    assert (tmp_path / odd).stat().st_mode & 0o077 == 0
    assert "not an empty folder" in gatherboard("backup", tmp_path / odd, own.data_dir, 1)
    assert "another service is using" in gatherboard("restore", tmp_path / odd, own.data_dir, 1)
    own.stop()
    assert "nothing is restored over it" in gatherboard("restore", tmp_path / odd, own.data_dir, 1)
    gatherboard("backup", tmp_path / "stopped", own.data_dir)

    for backup, jobs in [(odd, 1), ("stopped", 2)]:
        data_dir = commons / f"restored {backup}"
        gatherboard("restore", tmp_path / backup, data_dir)
        again = start_service(data_dir=data_dir)
        assert (again.token, again.read_token, again.job(1)) == (own.token, own.read_token, job)
        rerun = again.wait(again.request("POST", "/jobs/1/rerun").json()["id"])
        assert rerun["id"] == jobs + 1 and again.result(rerun) == again.result(job) == "é\nb\nc\n".encode()


def test_a_damaged_backup_is_refused_and_a_good_one_can_follow(start_service, commons, tmp_path):
    own = start_service()
    job = own.run(ranks=1, command=["seq", "3"])
    gatherboard("backup", tmp_path / "good", own.data_dir)
    dump = shutil.copytree(tmp_path / "good", tmp_path / "bad") / "database.dump"
    whole, data_dir = dump.read_bytes(), commons / "after damage"
    for content, cause in [(b"", "is empty"), (whole[:-200], "pg_restore failed")]:
        dump.write_bytes(content)
        assert cause in gatherboard("restore", dump.parent, data_dir, 1)
    assert "is no backup" in gatherboard("restore", tmp_path, data_dir, 1)
    gatherboard("restore", tmp_path / "good", data_dir)
    assert start_service(data_dir=data_dir).result(job) == b"1\n2\n3\n"


@pytest.mark.parametrize(
    ("made", "cause"), [(".", "is no data folder"), ("files", "has no private database")]
)
def test_a_backup_of_nothing_fails_and_leaves_nothing(tmp_path, made, cause):
    Path(tmp_path, made).mkdir(exist_ok=True)
    assert cause in gatherboard("backup", tmp_path / "backup", tmp_path, 1)
    assert not (tmp_path / "backup").exists()
