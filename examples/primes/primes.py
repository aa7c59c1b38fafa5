"""Counts the primes below each limit. The cost grows along the table, so split it dynamically."""

import csv
import math
import sys


def count_primes(limit: int) -> int:
    return sum(all(n % d for d in range(2, math.isqrt(n) + 1)) for n in range(2, limit))


def main() -> None:
    print("limit,primes")
    for row in csv.DictReader(sys.stdin):
        print(f"{row['limit']},{count_primes(int(row['limit']))}")


if __name__ == "__main__":
    main()
