"""A large chunk is stored as blocks of a page each. Nobody may see the joints, and none may outlive its chunk."""

import random

import pytest
import requests

BLOCK = 8104
NOISE = random.Random(0).randbytes(3 << 20)


def stored_blocks(service, job):
    """The bytes in the job's blocks, once they are seen to be those that its chunks own."""
    mine = f"WHERE job_id = {job['id']}"
    found = service.sql(f"SELECT coalesce(sum(length(data)), 0) FROM blocks {mine}")
    assert found == service.sql(f"SELECT coalesce(sum(block_bytes), 0) FROM chunks {mine}")
    return int(found)


def noisy(service, script, **spec):
    files = [service.upload("noise", NOISE)]
    return service.run(command=["sh", "-c", script], files=files, **{"output": {"format": "binary"}} | spec)


def test_every_length_around_a_blocks_edge_reads_back(service):
    lengths = [BLOCK, 16 * BLOCK - 1, 16 * BLOCK, 16 * BLOCK + 1, 17 * BLOCK, len(NOISE)]
    pick = f"set -- {' '.join(map(str, lengths))}; shift $GATHERBOARD_RANK"
    job = noisy(service, f"{pick}; head -c $1 noise", ranks=len(lengths))
    assert service.result(job) == b"".join(NOISE[:length] for length in lengths)
    assert job["result_bytes"] == sum(lengths)
    assert stored_blocks(service, job) > 0
    assert service.request("DELETE", f"/jobs/{job['id']}").ok
    assert stored_blocks(service, job) == 0


def test_a_reduction_keeps_only_its_own_blocks(service):
    job = noisy(service, "cat noise", ranks=2, output={"datatype": "MPI_UINT8_T", "reduce": "max"})
    assert (service.result(job), job["result_bytes"]) == (NOISE, len(NOISE))
    assert len(NOISE) / 2 < stored_blocks(service, job) <= len(NOISE)


def test_a_rerun_has_its_own_copy_of_the_slices_that_it_keeps(service, tmp_path):
    mended = tmp_path / "mended"
    first = noisy(service, f'cat noise; [ "$GATHERBOARD_RANK" = 0 ] || [ -e {mended} ]', ranks=2)
    assert first["state"] == "failed"
    mended.touch()
    again = service.request("POST", f"/jobs/{first['id']}/rerun?only=failed").json()
    again = service.wait(again["id"])
    assert service.request("DELETE", f"/jobs/{first['id']}").ok
    assert service.result(again) == NOISE * 2
    assert stored_blocks(service, again) > len(NOISE)


@pytest.mark.parametrize(
    "harm",
    ["DELETE FROM blocks", "UPDATE blocks SET data = set_byte(data, 9, 255 - get_byte(data, 9))"],
    ids=["lost", "changed"],
)
def test_a_damaged_block_breaks_the_download(service, harm):
    job = noisy(service, "cat noise", ranks=2)
    service.sql(f"{harm} WHERE job_id = {job['id']} AND slice = 1 AND part = 3")
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        service.result(job)


def test_rows_that_shrink_are_stored_compressed_and_still_checked(service, tmp_path):
    mended = tmp_path / "mended"
    script = f'seq 300000; [ "$GATHERBOARD_RANK" = 0 ] || [ -e {mended} ]'
    first = service.run(ranks=2, command=["sh", "-c", script])
    mended.touch()
    job = service.wait(service.request("POST", f"/jobs/{first['id']}/rerun?only=failed").json()["id"])
    expected = "".join(f"{n}\n" for n in range(1, 300_001)).encode() * 2
    assert (service.result(job) == expected, job["result_bytes"]) == (True, len(expected))
    mine = f"WHERE job_id = {job['id']}"
    assert int(service.sql(f"SELECT sum(block_bytes + length(data)) FROM chunks {mine}")) < len(expected) / 2
    service.sql(f"UPDATE chunks SET data = substr(data, 2) {mine} AND slice = 1")
    with pytest.raises(requests.exceptions.RequestException):
        service.result(job)
