"""Counts a table's values in 40 bins from -2 to 2. The ranks' counts are then summed."""

import csv
import sys
from array import array

BINS = 40


def main() -> None:
    counts = array("q", [0] * BINS)
    for row in csv.DictReader(sys.stdin):
        place = int((float(row["value"]) + 2) / 4 * BINS)
        counts[min(max(place, 0), BINS - 1)] += 1
    sys.stdout.buffer.write(counts.tobytes())


if __name__ == "__main__":
    main()
