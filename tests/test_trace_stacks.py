"""A finding names its function, and the calls that led there."""

import shutil
import subprocess

from mpis import CHOSEN
from recorded import suppressions
from traced import IMPATIENT, build, line_of, trace


def calling(library):
    return build("library.c", "-g", "-DPROGRAM", library)


def library(folder, *flags):
    return shutil.copy(build("library.c", "-shared", "-fPIC", *flags), folder / "libsettings.so")


def test_a_finding_in_a_stripped_library_is_laid_at_the_users_own_line(tmp_path):
    traced = trace(1, calling(library(tmp_path, "-s")))
    line = line_of("library.c", "library_call")
    assert traced.only("buffer-overrun", "library.c", "library_call")["stack"] == [
        {"function": "share_settings", "file": None, "line": None, "library": "libsettings.so"},
        {"function": "main", "file": "library.c", "line": line, "library": None},
    ]
    assert " in libsettings.so: error: MPI_Bcast" in traced.stderr
    assert f"#1 main at library.c:{line}" in traced.stderr


def test_a_separate_debug_file_gives_the_librarys_lines(tmp_path):
    path = library(tmp_path, "-g")
    for options in [
        ("--only-keep-debug", path, "lines.debug"),
        ("--strip-all", "--add-gnu-debuglink=lines.debug", path),
    ]:
        subprocess.run(["objcopy", *options], cwd=tmp_path, check=True)
    trace(1, calling(path)).only("buffer-overrun", "library.c", "in_library")


def test_the_stack_goes_on_through_python(tmp_path):
    script = tmp_path / "setup.py"
    script.write_text(
        "import ctypes\nfrom mpi4py import MPI\ndef start():\n"
        f"    ctypes.PyDLL('{library(tmp_path, '-s')}').share_settings()\nstart()\n"
    )
    [finding] = trace(1, CHOSEN.python, script).errors
    assert finding["stack"][0]["function"] == "share_settings"
    assert [(frame["function"], frame["line"]) for frame in finding["stack"][-2:]] == [
        ("start", 4),
        ("<module>", 5),
    ]
    assert finding["location"] == {"file": str(script), "line": 4}


def test_a_line_that_is_reached_in_two_ways_has_the_stack_of_the_wrong_call():
    traced = trace(2, build("messages.c", "-g"), "reached_twice", options=IMPATIENT)
    assert {finding["rule"] for finding in traced.errors} == {"sequence-mismatch", "stall"}
    for finding in traced.errors:
        assert [frame["function"] for frame in finding["stack"][:3]] == [
            "meet",
            "second_way",
            "reached_twice",
        ]


def test_a_suppression_of_one_caller_does_not_hide_another(tmp_path):
    def run(glob):
        options = ["--suppress", suppressions(tmp_path, ("type-mismatch", glob))]
        return trace(2, build("messages.c", "-g"), "wrong_twice", options=options)

    traced = run("known_way")
    assert traced.only("type-mismatch", "messages.c", "wrong_twice")["stack"][1]["function"] == "new_way"
    assert (len(traced.report["findings"]), len(traced.report["suppressed"])) == (1, 1)
    run("*_way").assert_passed()
