"""Input that is changed before a program reads it: the job says how, and the bytes can be had unchanged."""

import io

import numpy as np
import pytest

VCF = "##fileformat=VCFv4.2\n##contig=<ID=s1,length=9000>\n#CHROM\tPOS\tALT\tQUAL\n" + "".join(
    f"s1\t{130 * n}\t{'G,T' if n == 4 else 'C'}\t{9 * n}\n" for n in range(1, 8)
)


@pytest.fixture
def run(service, tmp_path):
    def run(content, *arguments):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        done = service.cli("run", "-n", 2, "--input", path, *arguments)
        return done.stdout, done.stderr.decode()

    return run


def test_a_vcf_is_warned_of_and_verbatim_gives_the_serial_answer(run):
    awk = ["--", "awk", "-F\t", "/^#/ || $4 >= 30"]
    _, said = run(VCF, *awk)
    assert "warning[input-rewritten]: The program wrote no rows" in said and "(warnings)" in said
    for words in ["line 1 was `##fileformat=VCFv4.2`", "became `#CHROM,POS,ALT,QUAL`", "`--verbatim`"]:
        assert words in said
    result, said = run(VCF, "--verbatim", "--header-prefix", "#", *awk)
    lines = VCF.encode().splitlines(keepends=True)
    assert (result, "(passed)" in said, "rewritten" in said) == (b"".join(lines[:3] + lines[6:]), True, False)


@pytest.mark.parametrize(
    ("program", "severity"),
    [("{ print $2 }", "warning"), ("$2 > 5", "warning"), ("{ print }", "note")],
    ids=["blank-lines", "nothing", "rows"],
)
def test_empty_output_from_rewritten_input_is_a_warning(run, program, severity):
    _, said = run("a\tb\n1\t7\n2\t8\n", "--output-format", "lines", "--", "awk", "-F\t", program)
    assert f"{severity}[input-rewritten]" in said, said


def test_empty_output_from_a_clean_file_is_no_finding(run):
    _, said = run("a,b\n1,7\n2,8\n", "--", "awk", "-F,", "NR == 1 || $2 > 9")
    assert ("(passed)" in said, "rewritten" in said) == (True, False), said


def test_verbatim_changes_no_byte(run):
    saved = b"\xef\xbb\xbfa;b\r\n\r\n\xe9;1,5\r\n;\r\nlast"
    assert run(saved, "--verbatim", "cat")[0] == saved


def test_a_doubtful_encoding_is_a_warning_that_names_the_other(run):
    text = "id,miasto\n1,Łódź\n2,Białystok\n3,Częstochowa\n"
    _, said = run(text.encode("cp1250"), "cat")
    assert "(warnings)" in said and "reads `Łódź`. Give `--encoding windows-1250`" in said
    result, said = run(text.encode("cp1250"), "--encoding", "windows-1250", "cat")
    assert (result.decode(), "(passed)" in said) == (text, True)


def test_ditto_marks_are_refused_until_quotes_are_settled(run):
    saved = 'id\tsite\n1\tRome\n2\t"\n3\t"\n'
    result, said = run(saved, "cat")
    assert (result, "Line 3" in said, "`--quotes` to `false`" in said) == (b"", True, True), said
    assert run(saved, "--quotes", "false", "cat")[0] == b'id,site\n1,Rome\n2,""""\n3,""""\n'


def test_a_reordered_array_has_a_note(run):
    np.save(saved := io.BytesIO(), np.arange(4, dtype=">i4"))
    assert "note[input-rewritten]: The input was rewritten. The array" in run(saved.getvalue(), "cat")[1]
