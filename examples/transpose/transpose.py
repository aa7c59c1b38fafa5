"""Reads a 6 by 8 matrix as row, column and value, and says where each value goes in its transpose."""

import csv
import sys

ROWS = 6


def main() -> None:
    print("position,value")
    for entry in csv.DictReader(sys.stdin):
        print(f"{int(entry['column']) * ROWS + int(entry['row'])},{entry['value']}")


if __name__ == "__main__":
    main()
