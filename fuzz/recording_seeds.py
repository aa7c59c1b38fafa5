"""Records the tests' programs, and writes their logs into a folder as seeds for the target `recording`."""

import re
import sys
import tempfile
import zlib
from pathlib import Path

from recorded import record
from traced import PROGRAMS, build

SEPARATOR = b"\n--next log--\n"
LONGEST = 16 << 10


def unpacked(log: bytes) -> bytes:
    """The first segment of a packed log."""
    return zlib.decompress(log[4 : 4 + int.from_bytes(log[:4], "little")])


def main(corpus: Path) -> None:
    for source in ["legal.c", "messages.c", "objects.c", "windows.c"]:
        program = build(source, "-g", "-pthread")
        for case in re.findall(r"^CASE\((all_\w+)\)", (PROGRAMS / source).read_text(), re.MULTILINE):
            with tempfile.TemporaryDirectory() as folder:
                record(folder, case, program=program)
                logs = [unpacked(path.read_bytes()) for path in sorted(Path(folder).glob("*/*.log"))]
            if len(seed := b"\0" + SEPARATOR.join(logs)) <= LONGEST:
                (corpus / f"seed-{source}-{case}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
