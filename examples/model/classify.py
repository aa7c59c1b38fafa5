"""Takes a second to load, as a model would, and then labels each value."""

import csv
import sys
import time

time.sleep(1)
print("model loaded", file=sys.stderr)
rows, out = csv.reader(sys.stdin), csv.writer(sys.stdout, lineterminator="\n")
out.writerow([*next(rows), "label"])
for row in rows:
    out.writerow([*row, "high" if float(row[-1]) > 0 else "low"])
