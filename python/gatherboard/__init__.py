"""Runs a program on MPI ranks through a Gatherboard service, and reads its result.

job = gatherboard.run(["python3", "score.py"], ranks=4, input=frame)
scored = job.to_pandas()
"""

from ._client import Client, Error, Refused
from ._job import Contribution, Finding, Job, JobFailed
from ._submit import run, submit

__all__ = ["Client", "Contribution", "Error", "Finding", "Job", "JobFailed", "Refused", "run", "submit"]
