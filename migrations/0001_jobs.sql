-- Documents are `json`, not `jsonb`, which refuses the \u0000 that a program may print.

CREATE TABLE files (
    id text PRIMARY KEY,
    name text NOT NULL,
    -- SHA-256 of the content, which is its file's name in the data folder.
    hash text NOT NULL,
    bytes bigint NOT NULL,
    used_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE jobs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    name text NOT NULL,
    ranks integer NOT NULL,
    state text NOT NULL DEFAULT 'queued',
    verdict text NOT NULL DEFAULT 'unchecked',
    summary text NOT NULL,
    -- As it is shown; the values of its `env` are in `env`.
    spec json NOT NULL,
    env json NOT NULL,
    file_ids text[] NOT NULL,
    idempotency_key text UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    finished_at timestamptz,
    -- Goes up with every change. It is the id of the job's events.
    version bigint NOT NULL DEFAULT 1,
    -- The service that runs it, for as long as that renews the lease.
    service text,
    lease_until timestamptz,
    cancel_requested boolean NOT NULL DEFAULT false,
    last_sequence bigint NOT NULL DEFAULT 0,
    rerun_of bigint,
    verifies bigint,
    launch json,
    input json,
    heading json,
    -- The master's report, and what the service found itself.
    report json,
    store_report json,
    slices integer NOT NULL DEFAULT 0,
    slices_done integer NOT NULL DEFAULT 0,
    input_rows_done bigint NOT NULL DEFAULT 0,
    -- The slices before this one have ended, so its displacement is known: `placed_rows`.
    placed_slices integer NOT NULL DEFAULT 0,
    placed_rows bigint NOT NULL DEFAULT 0,
    rounds bigint NOT NULL DEFAULT 0,
    result_rows bigint NOT NULL DEFAULT 0,
    result_bytes bigint NOT NULL DEFAULT 0,
    -- Whether the result is the chunks of slice -1, rather than the slices' own.
    assembled boolean NOT NULL DEFAULT false,
    strip json
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_verdict ON jobs (verdict, id);
CREATE INDEX jobs_by_kind ON jobs (kind, id);

CREATE TABLE contributions (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    slice integer NOT NULL,
    version bigint NOT NULL,
    -- Fields of `body`, to sort and add up by. Where they differ, the column is right.
    rank integer NOT NULL,
    host text NOT NULL,
    state text NOT NULL,
    trouble smallint NOT NULL,
    count bigint NOT NULL,
    displacement bigint,
    bytes bigint NOT NULL,
    started_ms bigint NOT NULL,
    ended_ms bigint,
    waited_ms bigint NOT NULL,
    peak_memory_bytes bigint,
    kept_from bigint,
    body json NOT NULL,
    PRIMARY KEY (job_id, slice)
);
CREATE INDEX contributions_by_displacement ON contributions (job_id, displacement);

CREATE TABLE chunks (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    slice integer NOT NULL,
    first_row bigint NOT NULL,
    rank integer,
    rows bigint NOT NULL,
    checksum bigint NOT NULL,
    -- Runs of rank and rows, each a little-endian 32-bit number.
    owners bytea,
    summary bytea,
    data bytea NOT NULL,
    PRIMARY KEY (job_id, slice, first_row)
);
-- Compression costs time and saves nothing on noisy numbers.
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;

CREATE TABLE rounds (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    number bigint NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (job_id, number)
);

CREATE TABLE logs (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    rank integer,
    is_stdout boolean NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (job_id, id)
);
CREATE INDEX logs_by_rank ON logs (job_id, rank, id);

-- What one kind of job has to show: a replay's outcome, a trace's call sites, a result's overview.
CREATE TABLE details (
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    kind text NOT NULL,
    key bigint NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (job_id, kind, key)
);
