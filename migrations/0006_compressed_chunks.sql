-- Where a chunk's stored bytes (its blocks and `data`) are a zstd frame, the length of what that
-- holds. Null where they are the rows themselves. The checksum is always that of the rows.
ALTER TABLE chunks ADD raw_bytes integer;

-- To find a job's reruns, and its earlier run.
CREATE INDEX jobs_by_rerun_of ON jobs (rerun_of) WHERE rerun_of IS NOT NULL;
CREATE INDEX jobs_by_name ON jobs (name, id);
