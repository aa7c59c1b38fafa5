"""The forms that start jobs lose nothing, and do nothing twice."""

import pytest
import requests
from playwright.sync_api import expect
from scenes import SQUARE, TABLE, choose


def run(tab):
    tab.get_by_role("button", name="Run job").click()


def made(tab, service):
    """The job whose page the tab goes to."""
    expect(tab.locator("#state")).to_be_visible()
    return service.wait(tab.url.rsplit("/", 1)[1])


def named(service, name):
    return service.get("/jobs", q=name).json()["jobs"]


def lose_the_next_answer(tab, address):
    def lose(route):
        route.fetch(max_redirects=0)
        route.abort("connectionreset")

    tab.route(address, lose, times=1)


def test_a_double_click_acts_once(tab, service):
    tab.goto("/jobs/new")
    tab.get_by_label("Name").fill("clicked twice")
    tab.get_by_label("Command").fill("true")
    tab.get_by_label("Ranks").fill("1")
    tab.get_by_role("button", name="Run job").dblclick(delay=60)
    first = made(tab, service)["id"]
    expect(tab.locator("#state")).to_have_text("Succeeded")
    tab.get_by_role("button", name="Rerun").dblclick(delay=60)
    expect(tab.locator("#head")).to_contain_text(f"Rerun of job {first}")
    expect(tab.locator("#state")).to_have_text("Succeeded")
    assert len(named(service, "clicked twice")) == 2
    tab.locator("#delete summary").click()
    tab.get_by_role("button", name="Delete job").dblclick(delay=60)
    assert [job["id"] for job in named(service, "clicked twice")] == [first]
    expect(tab.locator("h1")).to_have_text("Jobs")


def test_a_form_that_arrives_twice_leads_to_the_same_place(service):
    def twice(path, **body):
        headers = {"Authorization": f"Bearer {service.token}"}
        answers = [
            requests.post(service.url + path, headers=headers, allow_redirects=False, **body) for _ in "12"
        ]
        assert [answer.status_code for answer in answers] == [303, 303]
        [place] = {answer.headers["location"] for answer in answers}
        return place

    fields = {"key": "k", "command": "sleep 60", "ranks": "1"}
    job = twice("/jobs/new", files={name: (None, value) for name, value in fields.items()})
    assert twice(f"{job}/cancel") == job
    assert twice(f"{job}/rerun", data={"key": "k"}) != job
    layout = {"key": "k", "collective": "gather", "count": 1, "ranks": 1}
    assert twice("/jobs/replay", data=layout) != twice("/jobs/replay", data=layout | {"count": 2})
    assert twice(f"{job}/delete") == "/"


def test_trying_again_after_a_lost_answer_makes_no_second_job(open_tab, service):
    tab = open_tab(service.url, service.token, allowed=["net::ERR_"], base_url=service.url)
    tab.goto("/jobs/new")
    tab.get_by_label("Name").fill("answer lost")
    tab.get_by_label("Ranks").fill("1")
    tab.get_by_label("Command").fill("printenv HOME")
    expect(tab.locator("#curl")).to_contain_text("printenv")
    lose_the_next_answer(tab, "**/jobs/new")
    run(tab)
    expect(tab.locator("#refusal")).to_contain_text("did not answer")
    expect(tab.locator("#refusal")).to_be_in_viewport(ratio=1)
    [first] = named(service, "answer lost")
    tab.reload()
    run(tab)
    assert made(tab, service)["id"] == first["id"]

    lose_the_next_answer(tab, "**/rerun")
    tab.get_by_role("button", name="Rerun").click()
    expect(tab.locator("#refused")).to_contain_text("did not answer")
    tab.get_by_role("button", name="Rerun").click()
    expect(tab.locator("#head")).to_contain_text("Rerun of job")
    assert len(named(service, "answer lost")) == 2


@pytest.mark.parametrize("earlier", [True, False], ids=["in place of another", "first"])
def test_a_refused_upload_stops_the_job_until_it_is_dealt_with(open_tab, start_service, earlier):
    service = start_service("--max-upload", "1KiB")
    tab = open_tab(service.url, service.token, base_url=service.url)
    tab.goto("/jobs/new")
    if earlier:
        choose(tab, "Table or array", "old.csv", "x\n1\n")
        expect(tab.locator("#preview")).to_contain_text("1 row in")
    choose(tab, "Table or array", "big.csv", TABLE)
    message = tab.locator('[id="about-input.file"] .mistake')
    expect(message).to_contain_text("big.csv is not uploaded. An upload may be 1 KiB")
    tab.get_by_label("Command").fill("cat")
    tab.get_by_label("Ranks").fill("1")
    run(tab)
    expect(tab.locator("#refusal")).to_have_text("Not submitted. See “Table or array”.")
    expect(message).to_contain_text("big.csv is not uploaded")
    assert named(service, "") == []
    if earlier:
        choose(tab, "Table or array", "new.csv", "x\n2\n")
    else:
        tab.get_by_label("big.csv").uncheck()
    run(tab)
    assert service.result(made(tab, service)) == (b"x\n2\n" if earlier else b"")


def test_every_mistake_is_shown_at_once_in_the_words_of_the_form(tab):
    tab.goto("/jobs/new")
    choose(tab, "Table or array", "t.csv", TABLE)
    for group in tab.locator("#job details summary").all():
        group.click()
    tab.get_by_label("Command").fill("sort > out.csv")
    tab.get_by_label("Ranks").fill("0")
    tab.get_by_label("Input format").select_option("lines")
    tab.get_by_label("Decimal mark").select_option("Comma")
    tab.get_by_label("Positions").fill("5")
    tab.get_by_label("Folder to run in").fill("here")
    tab.get_by_label("Launcher").fill("none such")
    run(tab)
    expect(tab.locator("#refusal")).to_be_in_viewport(ratio=1)
    expect(tab.locator(".field .mistake:visible")).to_contain_text(
        [
            "the program would get > as an argument",
            "from 1 to",
            "“Decimal mark” has no meaning",
            "Give “Place rows by column”.",
            "absolute path",
            "no such launcher",
        ]
    )
    expect(tab.get_by_label("Command")).to_be_in_viewport()


def test_back_brings_the_form_back_and_it_makes_another_job(tab, service):
    tab.goto("/jobs/new")
    choose(tab, "Script and other files", "square.py", SQUARE)
    choose(tab, "Table or array", "t.csv", TABLE)
    tab.get_by_label("Ranks").fill("2")
    tab.get_by_label("Command").fill("python3 square.py --color #ff0000 -v")
    tab.keyboard.press("Enter")
    first = made(tab, service)
    assert first["spec"]["command"] == ["python3", "square.py", "--color", "#ff0000", "-v"]
    tab.go_back()
    expect(tab.get_by_label("Command")).to_have_value("python3 square.py --color #ff0000 -v")
    expect(tab.locator(".kept .mono")).to_have_text(["square.py", "t.csv"])
    expect(tab.locator("#preview")).to_contain_text("1,000 rows in 2 slices")
    run(tab)
    second = made(tab, service)
    assert second["id"] > first["id"] and second["spec"] == first["spec"]


@pytest.mark.parametrize("dialect", [{"quotes": False, "delimiter": "\t"}, {"verbatim": True}])
def test_editing_a_job_keeps_how_its_input_is_read(tab, service, dialect):
    given = {"file": service.upload("ditto.tsv", 'a\tb\n1\tx\n2\t"\n'), "dialect": dialect}
    first = service.run(ranks=1, command=["cat"], input=given)
    tab.goto(f"/jobs/new?from={first['id']}")
    run(tab)
    assert made(tab, service)["spec"] == first["spec"]


def test_a_job_is_edited_and_run_again_with_its_files_and_hidden_variables(tab, service):
    first = service.run(
        ranks=1,
        command=["sh", "-c", 'cat note\necho "$SECRET $OTHER" # both'],
        files=[service.upload("note", "noted\n")],
        env={"SECRET": "s3cr3t", "OTHER": "old"},
        timeout_s=99,
    )
    tab.goto(f"/jobs/{first['id']}")
    tab.get_by_role("link", name="Edit and run again").click()
    tab.get_by_label("Environment").fill("OTHER=new\nSECRET=(hidden)\nMORE=(hidden)")
    expect(tab.locator("#about-env")).to_contain_text("no value of MORE")
    tab.get_by_label("Environment").fill("OTHER=new\nSECRET=(hidden)")
    expect(tab.locator("#about-env .mistake")).to_be_empty()
    assert "s3cr3t" not in tab.content()
    run(tab)
    second = made(tab, service)
    assert second["spec"] == first["spec"]
    assert service.result(second) == b"noted\ns3cr3t new\n"


@pytest.mark.parametrize("kind", ["run", "trace"])
def test_an_uploaded_script_is_found_from_the_folder_to_run_in(tab, service, tmp_path, kind):
    (tmp_path / "here.txt").write_text("from the folder\n")
    (tmp_path / "show.sh").write_text("echo another script")
    tab.goto("/jobs/new")
    tab.get_by_label("Kind").select_option(kind)
    choose(tab, "Script and other files", "show.sh", "cp here.txt copy.txt")
    tab.get_by_label("Command").fill("sh show.sh")
    tab.get_by_label("Ranks").fill("1")
    tab.get_by_text("Environment, time limit").click()
    tab.get_by_label("Folder to run in").fill(str(tmp_path))
    run(tab)
    # The preview has the same message, so only the refusal shows that the service has judged the job.
    expect(tab.locator("#refusal")).to_contain_text("Not submitted")
    expect(tab.locator("#about-cwd")).to_contain_text("has its own show.sh")
    (tmp_path / "show.sh").unlink()
    run(tab)
    made(tab, service)
    assert (tmp_path / "copy.txt").read_text() == "from the folder\n"
