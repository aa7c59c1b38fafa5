"""A command for each row from the form, and its attempts and files on the job's page."""

from playwright.sync_api import expect


def test_a_folder_is_run_from_the_form_and_its_attempts_and_files_are_shown(tab, service, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ["<b>one", "two"]:
        (tmp_path / "in" / name).write_text(name)
    tab.goto("/jobs/new")
    script = f'mkdir {tmp_path}/once && exit 3; cp "$0" .'
    tab.get_by_label("Command", exact=True).fill(f"sh -c '{script}' {{path}}")
    tab.get_by_label("Ranks").fill("1")
    tab.get_by_label("Or a folder").fill(str(tmp_path / "in"))
    tab.get_by_label("Once for each row").check()
    tab.get_by_text("Files to keep, and retries").click()
    tab.get_by_label("Files to keep").fill("*")
    tab.get_by_label("Retries").fill("1")
    expect(tab.locator("#preview")).to_contain_text("2 rows in 2 slices")
    tab.get_by_role("button", name="Run job").click()
    expect(tab.locator("#state")).to_have_text("Succeeded")
    expect(tab.locator("#attempts")).to_contain_text("exited with code 3 on input row 0")
    expect(tab.locator("#attempts")).to_contain_text("1 run again, 0 given up")
    with tab.expect_download() as started:
        tab.locator("#outputs").get_by_role("link", name="<b>one").click()
    assert started.value.path().read_text() == "<b>one"

    tab.goto(f"/jobs/new?from={service.last()['id']}")
    expect(tab.get_by_label("Once for each row")).to_be_checked()
    expect(tab.locator("#preview")).to_contain_text("2 rows in 2 slices")
