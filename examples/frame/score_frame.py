"""Scores a DataFrame on 4 ranks, with the program of the `score` example."""

from pathlib import Path

import pandas

import gatherboard

SCORE = Path(__file__).resolve().parent.parent / "score"

frame = pandas.read_csv(SCORE / "data.csv")
job = gatherboard.run("python3 score.py", ranks=4, input=frame, files=[SCORE / "score.py"])
scored = job.to_pandas()
print(scored.nlargest(3, "score").to_string(index=False))
print(f"{len(scored)} rows from {len(job.contributions)} ranks: {job.verdict}")
