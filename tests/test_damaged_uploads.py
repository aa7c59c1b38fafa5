"""Uploads, and the copies made from them, that change on the service's disk."""

import hashlib

import pytest


def stored(service, content):
    return service.data_dir / "files" / hashlib.sha256(content).hexdigest()


def damage(path):
    with path.open("r+b") as file:
        file.seek(-2, 2)
        file.write(b"9")


@pytest.mark.parametrize(
    ("field", "rows"),
    [("input.file", 1), ("files", 2), ("input.file", 17_000)],
    ids=["input", "file", "large"],
)
def test_a_damaged_upload_is_refused_and_uploading_it_again_mends_it(service, field, rows):
    content = b"damaged\n" + (b"1" * 1000 + b"\n") * rows
    upload = service.upload("table.csv", content)
    spec = {"kind": "run", "ranks": 1} | {
        "input.file": {"command": ["tail", "-n", "1"], "input": {"file": upload, "format": "lines"}},
        "files": {"command": ["tail", "-n", "1", "table.csv"], "files": [upload]},
    }[field]
    assert service.result(service.run(**spec)) == content[-1001:]
    damage(stored(service, content))
    refusal = service.request("POST", "/jobs", json=spec)
    assert (refusal.status_code, refusal.json()["field"]) == (422, field)
    assert "`table.csv` is damaged" in refusal.json()["detail"]
    assert service.upload("table.csv", content) == upload
    assert service.result(service.run(**spec)) == content[-1001:]


def test_a_damaged_converted_copy_is_made_again(service):
    content = b"converted;copy\n1;2\n"
    spec = {"ranks": 1, "command": ["cat"], "input": {"file": service.upload("table.csv", content)}}
    service.run(**spec)
    upload = stored(service, content)
    [copy] = upload.parent.glob(f"{upload.name}.*.data")
    damage(copy)
    assert service.result(service.run(**spec)) == b"converted,copy\n1,2\n"
