-- How often a run was launched again, and its clock when that last happened; whether it is a rerun of only what
-- failed; and the files that it keeps.
ALTER TABLE jobs ADD lost_launches integer NOT NULL DEFAULT 0, ADD lost_at_ms bigint NOT NULL DEFAULT 0,
    ADD reruns_failed boolean NOT NULL DEFAULT false,
    ADD output_files bigint NOT NULL DEFAULT 0, ADD output_bytes bigint NOT NULL DEFAULT 0;

-- The attempts that failed: at a slice, at one of its rows, or (with neither) at launching the job.
CREATE TABLE attempts (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    slice integer,
    input_row bigint,
    retried boolean NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (job_id, id)
);

-- A kept file is listed here once all its parts are stored. `input_row` is -1 unless the command ran for each row.
CREATE TABLE outputs (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    slice integer NOT NULL,
    input_row bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    rank integer NOT NULL,
    bytes bigint NOT NULL,
    checksum bigint NOT NULL,
    PRIMARY KEY (job_id, slice, input_row, name)
);

CREATE TABLE output_parts (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    slice integer NOT NULL,
    input_row bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    first_byte bigint NOT NULL,
    checksum bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (job_id, slice, input_row, name, first_byte)
);
ALTER TABLE output_parts ALTER data SET STORAGE EXTERNAL;
