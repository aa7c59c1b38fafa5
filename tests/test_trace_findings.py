"""What a trace finds in real programs, and what it must leave alone."""

import pytest
from traced import IMPATIENT, build, faults, legal, line_of, trace

# The case, its ranks, the rule, the ranks blamed, and words that the message must hold.
MISTAKES = [
    ("heap_gatherv", 4, "buffer-overrun", [3], "7 to 12, but the root's buffer holds 10. Allocate 13."),
    ("displs_in_bytes", 2, "buffer-overrun", [1], "displacements are in bytes"),
    ("static_scatterv", 2, "buffer-overrun", [1], "the static variable `table`"),
    ("callers_stack", 2, "buffer-overrun", [0, 1], "0 to 19 of the stack variable `settings`, which holds 16"),
    ("short_at_receivers", 3, "buffer-overrun", [1, 2], "Rank 1 writes 8 × MPI_INT"),
    ("stray_ampersand", 2, "buffer-overrun", [0, 1], "Pass `values`, not `&values`."),
    ("stray_ampersand_at_root", 2, "buffer-overrun", [0], "Pass `gathered`, not `&gathered`."),
    ("array_of_one_pointer", 1, "buffer-overrun", [0], "Allocate 16 bytes"),
    ("shrunk_by_realloc", 2, "buffer-overrun", [0, 1], "holds 80 bytes. Allocate 800"),
    ("late_overrun", 2, "buffer-overrun", [0, 1], "bytes 4000 to 4003 of the heap block"),
    ("alltoallv_send", 2, "buffer-overrun", [1], "for rank 1 from bytes 8 to 15"),
    ("column_not_resized", 2, "buffer-overrun", [1], "MPI_Type_create_resized"),
    ("reduce_scatter_short", 2, "buffer-overrun", [0, 1], "reads 5 × MPI_INT"),
    ("spawned_overrun", 1, "buffer-overrun", [1], "Spawned rank 1 writes 2 × MPI_INT"),
    ("short_counts", 3, "array-length", [0], "`counts` with room for 2"),
    ("overlapping_blocks", 2, "write-overlap", [0, 1], "both write element 2"),
    ("alltoallw_in_elements", 2, "write-overlap", [0], "bytes 2 to 7"),
    ("long_as_int", 2, "type-mismatch", [0, 1], "Pass MPI_LONG"),
    ("heap_long_as_int", 2, "type-mismatch", [0, 1], "the heap block `totals`"),
    ("member_as_float", 2, "type-mismatch", [0, 1], "the heap block `grid.field.u`"),
    ("member_behind_pointer", 2, "type-mismatch", [0, 1], "the heap block `mesh->cells`"),
    ("pointer_that_fits", 2, "type-mismatch", [0, 1], "Pass `sum`, not `&sum`."),
    ("row_pointers", 2, "type-mismatch", [0, 1], "it holds a pointer"),
    ("wide_counts", 2, "type-mismatch", [0], "`counts` of size_t"),
    ("struct_extent", 2, "type-mismatch", [0, 1], "take 32 bytes, with a datatype whose extent is 16"),
    ("spawned_types_differ", 1, "type-mismatch", [0, 1], "1 × MPI_FLOAT, but the root expects 1 × MPI_INT"),
    ("alltoallv_counts", 2, "count-mismatch", [0, 1], "Rank 0 sends 2 × MPI_INT, but rank 1 expects 1"),
    ("roots_differ", 2, "root-mismatch", [0, 1], "0 on rank 0, but 1 on rank 1"),
    ("two_mpi_roots", 4, "root-mismatch", [0, 1], "rank 1 passes MPI_ROOT"),
    ("ops_differ_late", 2, "op-mismatch", [0, 1], "MPI_SUM on rank 0, but MPI_MAX on rank 1"),
    ("one_half_disagrees", 4, "op-mismatch", [2, 3], "MPI_MIN on rank 3"),
    ("skipped_by_root", 2, "sequence-mismatch", [0, 1], "rank 0 reached MPI_Finalize without calling it"),
    ("in_place_everywhere", 4, "in-place-misuse", [1, 2, 3], "only the root may"),
    ("root_outside", 6, "invalid-root", [4, 5], "has ranks 0 to 1"),
    ("null_at_root", 2, "invalid-argument", [1], "null pointer as the receive buffer"),
    ("null_comm", 2, "invalid-argument", [1], "MPI_COMM_NULL"),
    ("bitwise_floats", 2, "invalid-argument", [0, 1], "MPI_DOUBLE with MPI_BOR"),
    ("not_committed", 1, "invalid-argument", [0], "MPI_Type_commit"),
    ("derived_sum", 1, "invalid-argument", [0], "MPI_Op_create"),
    ("negative_count", 2, "negative-count", [0], "-2 as the receive count for rank 1"),
    ("aliased", 1, "buffer-alias", [0], "MPI_IN_PLACE"),
    ("changed_in_flight", 2, "in-flight-reuse", [1], "changes the send buffer"),
    ("freed_in_flight", 2, "in-flight-reuse", [0, 1], "frees the buffer, at faults.c:"),
    ("leaked", 2, "request-leak", [0, 1], "without completing this MPI_Ibarrier"),
]  # fmt: skip


@pytest.mark.parametrize(("case", "ranks", "rule", "blamed", "words"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_named_with_its_line_and_ranks(case, ranks, rule, blamed, words):
    # The optimiser does away with structs as small as these.
    program = build("faults.c", "-g") if case.startswith("member_") else faults()
    finding = trace(ranks, program, case).only(rule, "faults.c", case)
    assert words in finding["message"]
    assert finding["ranks"] == blamed


def test_a_broadcast_that_is_wrong_on_every_rank_is_one_finding():
    [finding] = trace(3, faults(), "long_as_int").errors
    assert finding["ranks"] == [0, 1, 2]
    assert finding["message"].endswith("Ranks 1 and 2 have the same fault.")


def test_a_reduction_of_doubles_into_floats_is_a_type_mismatch():
    # MPI itself aborts at the truncation, perhaps before the third rank has come.
    finding = trace(3, faults(), "float_at_root").only("type-mismatch", "faults.c", "float_at_root")
    assert "6 × MPI_DOUBLE" in finding["message"]
    assert "6 × MPI_FLOAT" in finding["message"]


def test_an_overrun_is_stopped_before_the_damage_unless_told_to_go_on():
    stopped = trace(4, faults(), "heap_gatherv")
    assert (
        f"allocated at faults.c:{line_of('faults.c', 'heap_gatherv_block')}" in stopped.errors[0]["message"]
    )
    assert stopped.errors[0]["cause"] == "buffer-too-small"
    assert stopped.report["fixed"]["buffer_len"] == 13
    assert "finished heap_gatherv" not in stopped.stderr

    # This one only reads past its buffer, so the program lives.
    let_go = trace(2, faults(), "static_scatterv", options=["--keep-going"])
    let_go.only("buffer-overrun", "faults.c", "static_scatterv")
    assert "finished static_scatterv" in let_go.stderr


def test_a_variable_length_array_is_measured():
    traced = trace(2, build("faults.c", "-g"), "variable_length")
    assert "`each`" in traced.only("buffer-overrun", "faults.c", "variable_length")["message"]


def test_without_debug_information_the_heap_is_checked_and_the_stack_is_not():
    bare = build("faults.c")
    [finding] = trace(4, bare, "heap_gatherv").errors
    assert (finding["rule"], finding["location"]) == ("buffer-overrun", None)
    assert "-g" in trace(2, bare, "long_as_int").unchecked["buffer-overrun"]


@pytest.mark.parametrize("death", ["then_segfault", "then_kill"])
def test_findings_survive_a_death(death):
    traced = trace(2, faults(), death)
    traced.only("op-mismatch", "faults.c", "mistake")
    assert "Rank 1 was killed by signal" in traced.stderr and ") outside MPI" in traced.stderr
    assert "exited without calling MPI_Finalize" not in traced.stderr


def test_an_abort_is_named_with_its_rank_code_and_line():
    traced = trace(2, faults(), "then_abort")
    traced.only("op-mismatch", "faults.c", "mistake")
    line = line_of("faults.c", "then_abort")
    assert f"Rank 1 called MPI_Abort with code 3 at faults.c:{line}" in traced.stderr


def test_a_crash_or_a_silence_is_never_passed():
    crashed = trace(2, faults(), "only_segfault")
    assert (crashed.code, crashed.report["verdict"]) == (1, "unchecked")
    for program, reason in [((legal(), "no_collective"), "No collective call"), (("true",), "No MPI call")]:
        silent = trace(2, *program)
        assert (silent.code, silent.report["verdict"]) == (0, "unchecked")
        assert reason in silent.unchecked["buffer-overrun"]


@pytest.mark.parametrize(
    ("case", "ranks", "words"),
    [
        ("never_came", 3, ["0 and 1 wait in MPI_Barrier", "2, which never came", "2 waits in MPI_Recv"]),
        ("pair_hangs_while_third_computes", 3, ["Rank 0 waits in MPI_Ssend", "Rank 1 waits in MPI_Ssend"]),
        ("wrong_tag", 2, ["Rank 0 waits in MPI_Waitall", "with tag 0 from rank 1"]),
    ],
)  # fmt: skip
def test_a_hang_says_who_waits_and_for_whom(case, ranks, words):
    message = trace(ranks, faults(), case, options=IMPATIENT).only("stall", "faults.c", case)["message"]
    assert all(word in message for word in words), message


@pytest.mark.parametrize("case", ["nonblocking_order", "polls_for_ever"])
def test_a_hang_from_calls_out_of_step_has_both_findings(case):
    traced = trace(2, faults(), case, options=IMPATIENT)
    assert {finding["rule"] for finding in traced.errors} == {"sequence-mismatch", "stall"}


@pytest.mark.parametrize(
    "case", ["slow_rank", "computes_between_tests", "slow_collective", "another_thread_sends"]
)
def test_a_long_wait_is_no_stall(case):
    threads = {"THREADS": "1"} if case == "another_thread_sends" else {}
    trace(2, legal(), case, options=IMPATIENT, **threads).assert_passed()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_legal_look_alikes_pass_every_check(level):
    traced = trace(4, build("legal.c", "-g", level, "-pthread"), "all")
    traced.assert_passed()
    assert traced.beside_leaks == []
    assert set(traced.unchecked) == {"type-mismatch"}
    for reason in traced.unchecked.values():
        assert all(sentence.startswith("The buffers of ") for sentence in reason.split(". ")), reason


def test_a_buffer_of_no_declared_type_is_said_to_be_unchecked():
    traced = trace(2, faults(), "through_void")
    site = f"MPI_Bcast at faults.c:{line_of('faults.c', 'through_void')}"
    assert f"not checked: The buffers of {site} have no declared type" in traced.stderr
    assert list(traced.unchecked) == ["type-mismatch"]


def test_an_unknown_buffer_may_have_been_freed():
    assert "may have been freed" in trace(1, faults(), "already_freed").unchecked["buffer-overrun"]


def test_only_the_rank_that_exits_without_finalize_is_named_for_it():
    traced = trace(3, faults(), "no_finalize")
    assert (traced.code, traced.report["verdict"]) == (1, "unchecked")
    assert "unchecked: Rank 1 exited without calling MPI_Finalize; no errors in" in traced.stderr


@pytest.mark.parametrize("case", ["spawns", "spawns_multiple"])
def test_a_correct_program_that_spawns_is_followed_into_its_children(case):
    traced = trace(2, legal(), case)
    traced.assert_passed()
    assert traced.unchecked == {}
    assert "in 10 collective calls" in traced.stderr


@pytest.mark.parametrize(("case", "advice"), [("separate_variables", "one struct"), ("mapped", "malloc")])
def test_an_unknown_size_is_not_checked_and_says_how_to_make_it_known(case, advice):
    traced = trace(2, legal(), case)
    traced.assert_passed()
    assert advice in traced.unchecked["buffer-overrun"]


def test_cpp_vectors_have_names_sizes_and_types():
    program = build("vectors.cpp", "-g", "-DOMPI_SKIP_MPICXX")
    correct = trace(2, program, "none")
    correct.assert_passed()
    assert correct.unchecked == {}
    short = trace(2, program, "vector_short").only("buffer-overrun", "vectors.cpp", "vector_short")
    assert (
        f"`all` allocated at vectors.cpp:{line_of('vectors.cpp', 'vector_short_block')}" in short["message"]
    )
    for mistake in ["vector_type", "own_member", "reference", "member", "vector_itself"]:
        trace(2, program, mistake).only("type-mismatch", "vectors.cpp", mistake)
    reserved = trace(2, program, "reserved")
    assert (reserved.code, reserved.report["verdict"]) == (0, "warnings")
    assert "reads bytes 32 to 63 of the heap block `spare`" in reserved.stderr


@pytest.mark.parametrize("binding", [77, 90, 2008])
def test_each_fortran_binding(binding):
    program = build("bindings.F90", "-g", f"-DBINDING={binding}", "-fallow-argument-mismatch", "-w")
    correct = trace(2, program, "none")
    correct.assert_passed()
    assert correct.unchecked == {}
    short = trace(2, program, "allocatable").only("buffer-overrun", "bindings.F90", "allocatable")
    assert (
        f"`everyone` allocated at bindings.F90:{line_of('bindings.F90', 'allocatable_block')}"
        in short["message"]
    )
    aborted = f"Rank 1 called MPI_Abort with code 4 at bindings.F90:{line_of('bindings.F90', 'abort')}"
    assert aborted in trace(2, program, "abort").stderr
    assert "`mesh%u`" in trace(2, program, "part").only("type-mismatch", "bindings.F90", "part")["message"]
    assert "`edge`" in trace(2, program, "local").only("buffer-overrun", "bindings.F90", "local")["message"]
    assert (
        "real(kind=8)" in trace(2, program, "kind").only("type-mismatch", "bindings.F90", "kind")["message"]
    )
