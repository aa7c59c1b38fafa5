"""A centred moving average over WINDOW rows. It needs a halo of WINDOW // 2."""

import csv
import os
import sys


def main() -> None:
    reach = int(os.environ.get("WINDOW", "5")) // 2
    rows = list(csv.DictReader(sys.stdin))
    values = [float(row["value"]) for row in rows]
    print("step,value,mean")
    for index, row in enumerate(rows):
        window = values[max(index - reach, 0) : index + reach + 1]
        print(f"{row['step']},{row['value']},{sum(window) / len(window):.6f}")


if __name__ == "__main__":
    main()
