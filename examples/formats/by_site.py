"""SQL on a result that was exported as Parquet. Usage: by_site.py FILE"""

import sys

import duckdb

QUERY = "SELECT site, count(*), max(score) AS best FROM read_parquet(?) GROUP BY site ORDER BY best DESC"

for site, readings, best in duckdb.execute(QUERY, [sys.argv[1]]).fetchall():
    print(f"{site}: {readings} readings, the best {best}")
