"""A parameter sweep: the attractor of the logistic map x -> r x (1 - x), for each r read.

A stable r gives one row and a chaotic one gives 64, so the ranks produce very uneven output.
"""

import csv
import sys


def attractor(r: float) -> list[float]:
    x = 0.5
    for _ in range(4000):
        x = r * x * (1 - x)
    points = set()
    for _ in range(64):
        x = r * x * (1 - x)
        points.add(round(x, 5))
    return sorted(points)


def main() -> None:
    print("x,r,period")
    for row in csv.DictReader(sys.stdin):
        points = attractor(float(row["r"]))
        for x in points:
            print(f"{x},{row['r']},{len(points)}")


if __name__ == "__main__":
    main()
