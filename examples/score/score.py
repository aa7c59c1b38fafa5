"""Adds a score to each row of a table. It knows nothing of MPI."""

import csv
import math
import sys


def main() -> None:
    reader = csv.DictReader(sys.stdin)
    writer = csv.DictWriter(sys.stdout, [*(reader.fieldnames or []), "score"], lineterminator="\n")
    writer.writeheader()
    for row in reader:
        score = float(row["signal"]) / math.sqrt(float(row["background"]) + 1)
        writer.writerow(row | {"score": f"{score:.4f}"})


if __name__ == "__main__":
    main()
