"""The files that a run's programs write."""

import io
import os
import subprocess
import tarfile
import zlib

import requests
from harness import EXAMPLES, GATHERBOARD, clean_env, example_command, until

SMALL_ROUNDS = {"GATHERBOARD_TEST_PIECE_BYTES": "4096"}


def outputs(service, job, **params):
    return service.get(f"/jobs/{job['id']}/outputs", **params).json()


def download(service, output):
    return requests.get(service.url + output["url"], headers={"Authorization": f"Bearer {service.token}"})


def unpacked(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def test_the_words_example_keeps_a_file_for_each_text(service):
    folder = EXAMPLES / "words"
    done = service.cli(*example_command("words"), cwd=folder, text=True)
    assert done.stdout == "all to all.txt 8\ngather.txt 14\nscatter.txt 14\n"
    assert "Get the 3 files that it kept" in done.stderr and service.last()["verdict"] == "passed"
    files = unpacked(service.cli("export", "--format", "outputs").stdout)
    assert list(files) == ["all to all.counts", "gather.counts", "scatter.counts"]
    assert files["all to all.counts"].startswith(b"2 each\n2 rank\n") and not list(folder.glob("*.counts"))


def test_files_are_listed_and_downloaded_whole_and_links_are_not_followed(service):
    long = "n" * 150
    script = f"""mkdir -p out/deep; seq $GATHERBOARD_RANK 9000 > out/deep/{long}; : > 'a "b".txt'
                 ln -s /etc/hostname link.txt; ln -s /etc out/etc; mkfifo pipe.txt; echo > other.log"""
    job = service.run(ranks=2, command=["sh", "-c", script], keep=["*.txt", "out"], env=SMALL_ROUNDS)
    first = outputs(service, job, limit=3)
    listed = first["outputs"] + outputs(service, job, cursor=first["next"])["outputs"]
    expected = {}
    for rank in range(2):
        expected[f'slice-{rank}/a "b".txt'] = b""
        expected[f"slice-{rank}/out/deep/{long}"] = "".join(f"{n}\n" for n in range(rank, 9001)).encode()
    assert [f"slice-{one['slice']}/{one['name']}" for one in listed] == list(expected)
    for one, content in zip(listed, expected.values(), strict=True):
        assert (one["bytes"], one["checksum"]) == (len(content), f"{zlib.crc32(content):08x}")
        assert download(service, one).content == content
    assert unpacked(service.get(f"/jobs/{job['id']}/outputs.tar").content) == expected
    [note] = service.findings(job)
    assert note.startswith("note files-left-behind: 2 files were left behind") and "`other.log`" in note


def test_in_the_users_folder_paths_still_lead_there_and_nothing_is_overwritten(service, tmp_path):
    (tmp_path / "work/out").mkdir(parents=True)
    for name in ["above", "work/out/old.txt", "work/out/same.txt"]:
        (tmp_path / name).write_text(f"{name}\n")
    script = "cat ../above out/old.txt > out/same.txt; echo $GATHERBOARD_RANK >> out/same.txt"
    service.cli("run", "-n", 2, "--keep", "out/*.txt", "sh", "-c", script, cwd=tmp_path / "work")
    assert unpacked(service.cli("export", "--format", "outputs").stdout) == {
        f"slice-{rank}/out/same.txt": f"above\nwork/out/old.txt\n{rank}\n".encode() for rank in range(2)
    }
    assert (tmp_path / "work/out/same.txt").read_text() == "work/out/same.txt\n"


def test_files_that_vanish_with_the_scratch_folder_are_named(service):
    upload = service.upload("given.txt", "x")
    job = service.run(ranks=1, command=["touch", "plot.png"], files=[upload])
    [warning] = service.findings(job)
    assert job["verdict"] == "warnings" and "1 file was left behind" in warning
    assert "`plot.png`" in warning and "--keep" in warning
    [warning] = service.findings(service.run(ranks=1, command=["touch", "plot.png"], keep=["*.jpg"]))
    assert warning.startswith("warning files-left-behind: No file that the program wrote matches --keep.")


def test_limits_backup_checksums_and_retention_cover_kept_files(start_service, commons, tmp_path):
    own = start_service("--max-result", "1MiB", "--keep-size", "1MiB", "--test-hooks")

    def write(size):
        return own.run(ranks=1, command=["sh", "-c", f"head -c {size} /dev/urandom > a"], keep=["a"])

    job = write("700k")
    [kept] = outputs(own, job)["outputs"]
    content = download(own, kept).content
    backup = [GATHERBOARD, "backup", tmp_path / "backup", "--data-dir", own.data_dir]
    subprocess.run(backup, env=clean_env(), check=True)
    dump = subprocess.check_output(["pg_restore", "-f-", tmp_path / "backup/database.dump"])
    assert content.hex().encode() in dump

    own.sql("UPDATE output_parts SET data = set_byte(data, 0, 255 - get_byte(data, 0))")
    fetch = ["curl", "-sfo", os.devnull, "-H", f"Authorization: Bearer {own.token}", own.url + kept["url"]]
    assert subprocess.run(fetch).returncode != 0
    write("700k")
    until(lambda: own.request("GET", f"/jobs/{job['id']}").status_code == 404)
    assert own.sql("SELECT count(*) FROM output_parts") == "1"
    assert "passed the limit of 1" in write("2M")["summary"]
