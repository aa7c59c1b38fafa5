"""What leaves a page: curl commands, the read-only link and the cookie."""

import json
import subprocess

import requests
from harness import ROOT, clean_env
from playwright.sync_api import expect


def shell(command, folder, seconds=60, **variables):
    """Runs a pasted command where nothing has been set up for it."""
    words = ["timeout", str(seconds), "sh", "-ec", command]
    return subprocess.run(words, cwd=folder, env=clean_env(**variables), capture_output=True, check=False)


def test_every_command_in_the_api_docs_works_as_pasted(tab, service, scenes, tmp_path):
    assert scenes.replay and scenes.trace
    service.run(ranks=1, command=["cat"], input={"file": service.upload("n.csv", "n\n1\n")})
    tab.goto("/docs")
    commands = tab.locator(".operation .code pre").all_text_contents()
    assert len(commands) > 20
    changing = [command for command in commands if "${JOB:?" in command]
    [one_file] = [command for command in commands if "${OUTPUT:?" in command]
    recording = ROOT / "tests/upgrade/recordings/format-1"
    for command in [command for command in commands if command not in [*changing, one_file]]:
        endless = "/api/v1/events" in command
        done = shell(f"{command} --fail-with-body", tmp_path, 2 if endless else 60, RECORDING=str(recording))
        assert done.returncode == (124 if endless else 0), (command, done.stdout, done.stderr)
        assert done.stdout or "--remote-name" in command
    assert (tmp_path / "results.npy").read_bytes().startswith(b"\x93NUMPY")

    job = service.run(ranks=1, command=["sh", "-c", "echo kept > a"], keep=["a"])["id"]
    number = service.get(f"/jobs/{job}/outputs").json()["outputs"][0]["url"].rsplit("/", 1)[1]
    shell(one_file, tmp_path, JOB=str(job), OUTPUT=number)
    assert (tmp_path / number).read_text() == "kept\n"

    job = str(service.submit(ranks=1, command=["sleep", "60"]))
    for route in ["/cancel", "/rerun", "-X DELETE"]:
        [command] = [command for command in changing if route in command]
        assert b"JOB: set it to the id of a job" in shell(command, tmp_path).stderr
        assert shell(f"{command} --fail", tmp_path, JOB=job).returncode == 0
    assert len(changing) == 3 and service.request("GET", f"/jobs/{job}").status_code == 404


def test_the_api_docs_spell_out_a_datatype(tab):
    tab.goto("/docs#schema-Datatype")
    for field in ["vector.stride", "subarray.subsizes", "struct.fields", "resized.extent"]:
        expect(tab.locator("#schema-Datatype").get_by_text(field, exact=True)).to_be_visible()


def test_an_examples_curl_works_from_an_empty_folder(tab, service, tmp_path):
    tab.goto("/jobs/new?example=score")
    assert service.token not in tab.content()
    done = shell(tab.locator("#curl pre").text_content(), tmp_path)
    assert service.wait(json.loads(done.stdout)["id"])["state"] == "succeeded", done.stderr


def test_the_read_only_link_is_offered_and_opens_the_same_page(tab, open_tab, service, scenes):
    tab.goto(f"{scenes.squares}/results")
    assert service.read_token not in tab.content()
    tab.get_by_role("link", name="Share").click()
    link = tab.locator("#link").text_content()
    assert service.token not in tab.content()
    reader = open_tab(None, None)
    reader.goto(link)
    expect(reader.locator("#tabs [aria-current]")).to_have_text("Results")
    expect(reader.locator(".topbar")).to_contain_text("Read-only")

    pasting = open_tab(None, None)
    pasting.goto(f"{service.url}/sign-in")
    pasting.get_by_label("Token").fill(link)
    pasting.keyboard.press("Enter")
    expect(pasting.locator(".topbar")).to_contain_text("Read-only")


def test_a_cookie_ends_with_its_own_sign_out_and_with_no_other(open_tab, start_service):
    service = start_service()
    leaving, staying = (open_tab(service.url, service.token) for _ in range(2))
    cookies = [{one["name"]: one["value"] for one in tab.context.cookies()} for tab in [leaving, staying]]

    def statuses():
        return [requests.get(f"{service.url}/api/v1/jobs", cookies=copy).status_code for copy in cookies]

    assert statuses() == [200, 200]
    staying.close()
    leaving.goto(f"{service.url}/rules")
    leaving.get_by_role("button", name="Sign out").click()
    expect(leaving.locator("h1")).to_have_text("Sign in")
    assert statuses() == [401, 200]
    service.stop()
    service.start()
    assert statuses() == [401, 200]
