"""A 3 by 3 mean filter over raw doubles. It needs a halo of 1.

GATHERBOARD_SHAPE is the shape of the tile that it reads; alone, it takes the whole 61 by 81 field.
"""

import os
import sys
from array import array


def main() -> None:
    height, width = map(int, os.environ.get("GATHERBOARD_SHAPE", "61,81").split(","))
    field = array("d", sys.stdin.buffer.read())
    blurred = array("d")
    for y in range(height):
        for x in range(width):
            rows = range(max(y - 1, 0), min(y + 2, height))
            columns = range(max(x - 1, 0), min(x + 2, width))
            blurred.append(
                sum(field[j * width + i] for j in rows for i in columns) / len(rows) / len(columns)
            )
    sys.stdout.buffer.write(blurred.tobytes())


if __name__ == "__main__":
    main()
