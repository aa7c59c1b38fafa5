-- Postgres stores a long value as 2 kB rows, one insert at a time. A large chunk is cut into blocks
-- that each fill a page instead, which `COPY` inserts in bulk. The chunk's bytes are its blocks in
-- the order of `part`, and then its own `data`.
ALTER TABLE chunks ADD block_bytes integer NOT NULL DEFAULT 0;

CREATE TABLE blocks (
    job_id bigint NOT NULL,
    first_row bigint NOT NULL,
    slice integer NOT NULL,
    part integer NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (job_id, slice, first_row, part)
);
-- Statistics taken while the table held one chunk would have the planner scan all of it for each.
ALTER TABLE blocks ALTER data SET STORAGE PLAIN,
    ALTER job_id SET STATISTICS 0, ALTER first_row SET STATISTICS 0, ALTER slice SET STATISTICS 0,
    ALTER part SET STATISTICS 0, ALTER data SET STATISTICS 0;

-- In place of a foreign key, which would be checked for every block. The plan is kept from call to
-- call, so it must not be the one for a small table.
CREATE FUNCTION delete_blocks() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM blocks WHERE job_id = OLD.job_id AND slice = OLD.slice AND first_row = OLD.first_row;
    RETURN NULL;
END $$;
CREATE TRIGGER delete_blocks AFTER DELETE ON chunks FOR EACH ROW WHEN (OLD.block_bytes > 0)
    EXECUTE FUNCTION delete_blocks();
