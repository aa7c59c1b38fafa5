"""A recording, uploaded on the New job page, and saved as a page with no service."""

import shutil

import pytest
from harness import GATHERBOARD
from playwright.sync_api import expect
from recorded import record, run


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording") / "run1"
    assert record(folder, "mismatched").returncode == 0
    return folder


def start_import(tab):
    tab.goto("/jobs/new")
    tab.get_by_text("Import a recording").click()


def test_a_folder_becomes_a_job_with_its_source(tab, recording):
    start_import(tab)
    tab.get_by_label("What gatherboard record wrote").set_input_files(recording)
    tab.get_by_role("button", name="Import").click()
    expect(tab.locator("#findings")).to_contain_text("op-mismatch")
    expect(tab.locator("#source .here")).to_contain_text("MPI_Allreduce(&value, &result")
    expect(tab.locator("#head")).to_contain_text("Imported")


def test_an_archive_becomes_a_job_with_its_suppressions(tab, recording, tmp_path):
    start_import(tab)
    archive = shutil.make_archive(tmp_path / "run1", "gztar", recording)
    tab.get_by_label("Or a .tar or .tar.gz of it").set_input_files(archive)
    known = '[[suppress]]\nrule = "op-mismatch"\nin = "*.c"\nreason = "On <b>purpose</b>"'
    tab.get_by_label("Findings to suppress").fill(known)
    tab.get_by_role("button", name="Import").click()
    expect(tab.locator("#suppressed")).to_contain_text("On <b>purpose</b>")
    expect(tab.locator("#findings")).to_have_count(0)


def test_the_html_report_is_the_jobs_page_in_one_file(tab, recording, tmp_path):
    (tmp_path / "report.html").write_text(run(GATHERBOARD, "report", recording, "--format", "html").stdout)
    tab.goto((tmp_path / "report.html").as_uri())
    expect(tab.locator("#verdict")).to_contain_text("1 error")
    expect(tab.locator("#source .here")).to_contain_text("MPI_Allreduce(&value, &result")
    expect(tab.locator("#sites")).to_contain_text("MPI_Allreduce")
