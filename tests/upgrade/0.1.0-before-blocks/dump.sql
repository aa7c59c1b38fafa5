SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.chunks (
    job_id bigint NOT NULL,
    slice integer NOT NULL,
    first_row bigint NOT NULL,
    rank integer,
    rows bigint NOT NULL,
    checksum bigint NOT NULL,
    owners bytea,
    summary bytea,
    data bytea NOT NULL
);
ALTER TABLE ONLY public.chunks ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE TABLE public.contributions (
    job_id bigint NOT NULL,
    slice integer NOT NULL,
    version bigint NOT NULL,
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
    body json NOT NULL
);
CREATE TABLE public.details (
    job_id bigint NOT NULL,
    kind text NOT NULL,
    key bigint NOT NULL,
    body json NOT NULL
);
CREATE TABLE public.files (
    id text NOT NULL,
    name text NOT NULL,
    hash text NOT NULL,
    bytes bigint NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    ranks integer NOT NULL,
    state text DEFAULT 'queued'::text NOT NULL,
    verdict text DEFAULT 'unchecked'::text NOT NULL,
    summary text NOT NULL,
    spec json NOT NULL,
    env json NOT NULL,
    file_ids text[] NOT NULL,
    idempotency_key text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    version bigint DEFAULT 1 NOT NULL,
    service text,
    lease_until timestamp with time zone,
    cancel_requested boolean DEFAULT false NOT NULL,
    last_sequence bigint DEFAULT 0 NOT NULL,
    rerun_of bigint,
    verifies bigint,
    launch json,
    input json,
    heading json,
    report json,
    store_report json,
    slices integer DEFAULT 0 NOT NULL,
    slices_done integer DEFAULT 0 NOT NULL,
    input_rows_done bigint DEFAULT 0 NOT NULL,
    placed_slices integer DEFAULT 0 NOT NULL,
    placed_rows bigint DEFAULT 0 NOT NULL,
    rounds bigint DEFAULT 0 NOT NULL,
    result_rows bigint DEFAULT 0 NOT NULL,
    result_bytes bigint DEFAULT 0 NOT NULL,
    assembled boolean DEFAULT false NOT NULL,
    strip json
);
ALTER TABLE public.jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.logs (
    job_id bigint NOT NULL,
    id bigint NOT NULL,
    rank integer,
    is_stdout boolean NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE public.logs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.rounds (
    job_id bigint NOT NULL,
    number bigint NOT NULL,
    body json NOT NULL
);
COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	jobs	2026-12-25 14:19:11.028905+00	t	\\x69ba0fb9166ab16baba48a88e52577c5bb1b9bec44a86235041a115c6efc01d5bf2186e34fd33f99e17827cec5a65570	123413293
\.
COPY public.chunks (job_id, slice, first_row, rank, rows, checksum, owners, summary, data) FROM stdin;
1	0	0	0	2	2078496452	\N	\N	\\x4164612c312e350a2274776f0a6c696e6573222c2d322e32350a
1	1	0	1	2	2885974327	\N	\N	\\x3d312b312c313030302e300a5a6fc3ab2c302e3132350a
1	2	0	2	1	3554128059	\N	\N	\\x426f2c372e300a
2	1	0	1	3	2059559152	\N	\N	\\x0a0000000000000000000000000000000b00000000000000555555555555d53f0c00000000000000555555555555e53f
2	0	0	0	2	2876516829	\N	\N	\\x000000000000000000000000000000000100000000000000555555555555d53f
3	-1	0	\N	30	3311820632	\\x0000000003000000010000000300000000000000030000000100000003000000000000000300000001000000030000000200000003000000030000000300000002000000030000000300000003000000	\N	\\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d
4	1	0	1	2	3825485210	\N	\N	\\x630a640a
4	0	0	0	2	408365719	\N	\N	\\x610a620a
4	2	0	2	2	4082727108	\N	\N	\\x650a660a
5	0	0	0	1	2499854152	\N	\N	\\x64000000
5	1	0	1	2	3341034087	\N	\N	\\xc8000000c9000000
5	2	0	2	4	290820945	\N	\N	\\x2c0100002d0100002e0100002f010000
5	3	0	3	6	3950875239	\N	\N	\\x900100009101000092010000930100009401000095010000
\.
COPY public.contributions (job_id, slice, version, rank, host, state, trouble, count, displacement, bytes, started_ms, ended_ms, waited_ms, peak_memory_bytes, kept_from, body) FROM stdin;
2	0	7	0	node1	succeeded	0	2	0	32	20	1146	0	13660160	\N	{"slice":0,"rank":0,"host":"node1","state":"succeeded","count":2,"displacement":0,"bytes":32,"checksum":"ab7429dd","master_checksum":"ab7429dd","store_checksum":"ab7429dd","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":null,"tile":null,"started_ms":20,"ended_ms":1146,"waited_ms":0,"cpu_ms":115,"peak_memory_bytes":13660160,"exit_code":0,"signal":null,"error":null,"kept_from":null}
1	0	8	0	node1	succeeded	0	2	0	26	9	28	0	4042752	\N	{"slice":0,"rank":0,"host":"node1","state":"succeeded","count":2,"displacement":0,"bytes":26,"checksum":"7be356c4","master_checksum":"7be356c4","store_checksum":"7be356c4","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":{"start":0,"count":2,"before":0,"after":0},"tile":null,"started_ms":9,"ended_ms":28,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4042752,"exit_code":0,"signal":null,"error":null,"kept_from":null}
2	1	7	1	node1	succeeded	0	3	2	48	20	1164	0	13688832	\N	{"slice":1,"rank":1,"host":"node1","state":"succeeded","count":3,"displacement":null,"bytes":48,"checksum":"7ac260f0","master_checksum":"7ac260f0","store_checksum":"7ac260f0","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":null,"tile":null,"started_ms":20,"ended_ms":1164,"waited_ms":0,"cpu_ms":111,"peak_memory_bytes":13688832,"exit_code":0,"signal":null,"error":null,"kept_from":null}
1	1	8	1	node1	succeeded	0	2	2	23	9	18	0	4231168	\N	{"slice":1,"rank":1,"host":"node1","state":"succeeded","count":2,"displacement":null,"bytes":23,"checksum":"ac047937","master_checksum":"ac047937","store_checksum":"ac047937","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":{"start":2,"count":2,"before":0,"after":0},"tile":null,"started_ms":9,"ended_ms":18,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4231168,"exit_code":0,"signal":null,"error":null,"kept_from":null}
1	2	8	2	node1	succeeded	0	1	4	7	9	28	0	3993600	\N	{"slice":2,"rank":2,"host":"node1","state":"succeeded","count":1,"displacement":null,"bytes":7,"checksum":"d3d7b0bb","master_checksum":"d3d7b0bb","store_checksum":"d3d7b0bb","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":{"start":4,"count":1,"before":0,"after":0},"tile":null,"started_ms":9,"ended_ms":28,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":3993600,"exit_code":0,"signal":null,"error":null,"kept_from":null}
3	0	10	0	node1	succeeded	0	9	0	9	0	29	0	4141056	\N	{"slice":0,"rank":0,"host":"node1","state":"succeeded","count":9,"displacement":0,"bytes":9,"checksum":"47fdb8d5","master_checksum":"47fdb8d5","store_checksum":"47fdb8d5","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":null,"tile":{"start":[0,0],"size":[3,3],"before":[0,0],"after":[1,1]},"started_ms":0,"ended_ms":29,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4141056,"exit_code":0,"signal":null,"error":null,"kept_from":null}
3	1	10	1	node1	succeeded	0	9	3	9	0	19	0	4112384	\N	{"slice":1,"rank":1,"host":"node1","state":"succeeded","count":9,"displacement":null,"bytes":9,"checksum":"9866b2c0","master_checksum":"9866b2c0","store_checksum":"9866b2c0","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":null,"tile":{"start":[0,3],"size":[3,3],"before":[0,1],"after":[1,0]},"started_ms":0,"ended_ms":19,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4112384,"exit_code":0,"signal":null,"error":null,"kept_from":null}
3	2	10	2	node1	succeeded	0	6	18	6	0	31	0	4104192	\N	{"slice":2,"rank":2,"host":"node1","state":"succeeded","count":6,"displacement":null,"bytes":6,"checksum":"73b08d03","master_checksum":"73b08d03","store_checksum":"73b08d03","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":null,"tile":{"start":[3,0],"size":[2,3],"before":[1,0],"after":[0,1]},"started_ms":0,"ended_ms":31,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4104192,"exit_code":0,"signal":null,"error":null,"kept_from":null}
3	3	10	3	node1	succeeded	0	6	21	6	0	18	0	4001792	\N	{"slice":3,"rank":3,"host":"node1","state":"succeeded","count":6,"displacement":null,"bytes":6,"checksum":"55b5429a","master_checksum":"55b5429a","store_checksum":"55b5429a","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":null,"tile":{"start":[3,3],"size":[2,3],"before":[1,1],"after":[0,0]},"started_ms":0,"ended_ms":18,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4001792,"exit_code":0,"signal":null,"error":null,"kept_from":null}
4	0	6	0	node1	succeeded	0	2	0	4	0	27	0	4124672	\N	{"slice":0,"rank":0,"host":"node1","state":"succeeded","count":2,"displacement":0,"bytes":4,"checksum":"18572a97","master_checksum":"18572a97","store_checksum":"18572a97","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":{"start":0,"count":2,"before":0,"after":0},"tile":null,"started_ms":0,"ended_ms":27,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4124672,"exit_code":0,"signal":null,"error":null,"kept_from":null}
4	1	6	1	node1	failed	2	2	2	4	0	35	0	4149248	\N	{"slice":1,"rank":1,"host":"node1","state":"failed","count":2,"displacement":null,"bytes":4,"checksum":"e404459a","master_checksum":"e404459a","store_checksum":"e404459a","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":{"start":2,"count":2,"before":0,"after":0},"tile":null,"started_ms":0,"ended_ms":35,"waited_ms":0,"cpu_ms":1,"peak_memory_bytes":4149248,"exit_code":3,"signal":null,"error":"Rank 1 exited with code 3 on input rows 2 to 3 (from 0); its stderr ends: no such sample","kept_from":null}
4	2	6	2	node1	succeeded	0	2	4	4	0	42	0	4038656	\N	{"slice":2,"rank":2,"host":"node1","state":"succeeded","count":2,"displacement":null,"bytes":4,"checksum":"f35978c4","master_checksum":"f35978c4","store_checksum":"f35978c4","checks":[{"rule":"checksum-mismatch","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"}],"input":{"start":4,"count":2,"before":0,"after":0},"tile":null,"started_ms":0,"ended_ms":42,"waited_ms":0,"cpu_ms":2,"peak_memory_bytes":4038656,"exit_code":0,"signal":null,"error":null,"kept_from":null}
5	0	10	0	node1	succeeded	0	1	0	4	0	318	11	20328448	\N	{"slice":0,"rank":0,"host":"node1","state":"succeeded","count":1,"displacement":0,"bytes":4,"checksum":"9500bf48","master_checksum":"9500bf48","store_checksum":null,"checks":[{"rule":"guard-damaged","outcome":"passed"},{"rule":"checksum-mismatch","outcome":"passed"}],"input":null,"tile":null,"started_ms":0,"ended_ms":318,"waited_ms":11,"cpu_ms":null,"peak_memory_bytes":20328448,"exit_code":null,"signal":null,"error":null,"kept_from":null}
5	1	10	1	node1	succeeded	0	2	1	8	0	318	0	19582976	\N	{"slice":1,"rank":1,"host":"node1","state":"succeeded","count":2,"displacement":1,"bytes":8,"checksum":"c7242267","master_checksum":"c7242267","store_checksum":null,"checks":[{"rule":"guard-damaged","outcome":"passed"},{"rule":"checksum-mismatch","outcome":"passed"}],"input":null,"tile":null,"started_ms":0,"ended_ms":318,"waited_ms":0,"cpu_ms":null,"peak_memory_bytes":19582976,"exit_code":null,"signal":null,"error":null,"kept_from":null}
5	2	10	2	node1	succeeded	0	4	3	16	0	318	0	19402752	\N	{"slice":2,"rank":2,"host":"node1","state":"succeeded","count":4,"displacement":3,"bytes":16,"checksum":"11559351","master_checksum":"11559351","store_checksum":null,"checks":[{"rule":"guard-damaged","outcome":"passed"},{"rule":"checksum-mismatch","outcome":"passed"}],"input":null,"tile":null,"started_ms":0,"ended_ms":318,"waited_ms":0,"cpu_ms":null,"peak_memory_bytes":19402752,"exit_code":null,"signal":null,"error":null,"kept_from":null}
5	3	10	3	node1	succeeded	3	6	7	24	0	318	0	19222528	\N	{"slice":3,"rank":3,"host":"node1","state":"succeeded","count":6,"displacement":7,"bytes":24,"checksum":"eb7d9267","master_checksum":"eb7d9267","store_checksum":null,"checks":[{"rule":"guard-damaged","outcome":"failed"},{"rule":"checksum-mismatch","outcome":"passed"}],"input":null,"tile":null,"started_ms":0,"ended_ms":318,"waited_ms":0,"cpu_ms":null,"peak_memory_bytes":19222528,"exit_code":null,"signal":null,"error":null,"kept_from":null}
\.
COPY public.details (job_id, kind, key, body) FROM stdin;
5	replay	0	{"refusal":null,"memory_bytes":67150136,"deliveries":[{"rank":0,"values":1,"wrong":0,"predicted_intact":true,"sample_start":0,"expected":["100"],"observed":["100"]},{"rank":1,"values":2,"wrong":0,"predicted_intact":true,"sample_start":0,"expected":["200","201"],"observed":["200","201"]},{"rank":2,"values":4,"wrong":0,"predicted_intact":true,"sample_start":0,"expected":["300","301","302","303"],"observed":["300","301","302","303"]},{"rank":3,"values":6,"wrong":0,"predicted_intact":true,"sample_start":0,"expected":["400","401","402","403","404","405"],"observed":["400","401","402","403","404","405"]}],"predicted_hits":[{"buffer":{"side":"root","rank":0},"rank":3,"written":true,"bytes":{"start":40,"end":52},"elements":{"start":10,"end":13},"touched":12}],"observed_hits":[{"buffer":{"side":"root","rank":0},"rank":3,"written":true,"bytes":{"start":40,"end":52},"elements":{"start":10,"end":13},"touched":12}],"pieces":[{"call":"MPI_Gatherv","first_item":0,"items":13,"bytes":52,"first_rank":0,"last_rank":3,"seconds":0.01184031}]}
6	sites	0	{"sites":[{"id":1,"call":"MPI_Gatherv","kind":"collective","location":{"file":"samples.c","line":36},"place":"samples.c:36","excerpt":{"first_line":33,"lines":["    /* The mistake: this assumes that every rank kept as many as this one. */","    int room = fixed ? total : size * count;","    double *kept = malloc(room * sizeof(double));","    MPI_Gatherv(mine, count, MPI_DOUBLE, kept, counts, displs, MPI_DOUBLE, 0, MPI_COMM_WORLD);","","    if (rank == 0) printf(\\"kept %d samples, the last %.1f\\\\n\\", total, kept[total - 1]);","    MPI_Finalize();"]},"calls":2,"bytes":80,"seconds":0.106324918,"ranks":[{"world":0,"rank":0,"calls":1,"bytes":56,"seconds":0.106234726,"send":{"count":2,"datatype":"MPI_DOUBLE","description":"the heap block `mine` allocated at samples.c:21","allocated_bytes":16},"receive":{"count":5,"datatype":"MPI_DOUBLE","description":"the heap block `kept` allocated at samples.c:35","allocated_bytes":32}},{"world":0,"rank":1,"calls":1,"bytes":24,"seconds":0.000090192,"send":{"count":3,"datatype":"MPI_DOUBLE","description":"the heap block `mine` allocated at samples.c:21","allocated_bytes":24},"receive":null}],"ranks_left_out":0,"findings":[{"rule":"buffer-overrun","severity":"error","ranks":[1],"cause":"buffer-too-small","message":"Rank 1 writes elements 2 to 4, but the root's buffer holds 4. Allocate 5. That buffer is the heap block `kept` allocated at samples.c:35, on rank 0.","location":{"file":"samples.c","line":36},"buffer":{"side":"root","rank":0},"elements":{"start":4,"end":5},"bytes":{"start":32,"end":40}}],"layout":{"collective":"gatherv","datatype":"MPI_DOUBLE","counts":[2,3],"displs":[0,2],"buffer_len":4,"rank_counts":[2,3],"rank_buffer_bytes":[16,24]}},{"id":2,"call":"MPI_Finalize","kind":"management","location":{"file":"samples.c","line":39},"place":"samples.c:39","excerpt":{"first_line":36,"lines":["    MPI_Gatherv(mine, count, MPI_DOUBLE, kept, counts, displs, MPI_DOUBLE, 0, MPI_COMM_WORLD);","","    if (rank == 0) printf(\\"kept %d samples, the last %.1f\\\\n\\", total, kept[total - 1]);","    MPI_Finalize();","    return 0;","}"]},"calls":1,"bytes":0,"seconds":0.210231886,"ranks":[{"world":0,"rank":1,"calls":1,"bytes":0,"seconds":0.210231886,"send":null,"receive":null}],"ranks_left_out":0,"findings":[],"layout":null},{"id":0,"call":"MPI_Allgather","kind":"collective","location":{"file":"samples.c","line":26},"place":"samples.c:26","excerpt":{"first_line":23,"lines":["","    int *counts = malloc(size * sizeof(int));","    int *displs = malloc(size * sizeof(int));","    MPI_Allgather(&count, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);","    int total = 0;","    for (int i = 0; i < size; i++) {","        displs[i] = total;"]},"calls":2,"bytes":24,"seconds":0.005117008,"ranks":[{"world":0,"rank":0,"calls":1,"bytes":12,"seconds":0.004927893,"send":{"count":1,"datatype":"MPI_INT","description":"the stack variable `count`","allocated_bytes":4},"receive":{"count":2,"datatype":"MPI_INT","description":"the heap block `counts` allocated at samples.c:24","allocated_bytes":8}},{"world":0,"rank":1,"calls":1,"bytes":12,"seconds":0.000189115,"send":{"count":1,"datatype":"MPI_INT","description":"the stack variable `count`","allocated_bytes":4},"receive":{"count":2,"datatype":"MPI_INT","description":"the heap block `counts` allocated at samples.c:24","allocated_bytes":8}}],"ranks_left_out":0,"findings":[],"layout":{"collective":"allgather","datatype":"MPI_INT","count":1,"ranks":2,"buffer_len":2,"rank_counts":[1,1],"rank_buffer_bytes":[4,4]}}],"processes":[{"world":0,"rank":0,"host":"node1","program":"/home/me/work/samples","waiting_seconds":0.111162619,"computing_seconds":0.000598659,"finalized":false,"inside":1},{"world":0,"rank":1,"host":"node1","program":"/home/me/work/samples","waiting_seconds":0.210511193,"computing_seconds":0.000539903,"finalized":false,"inside":2}]}
1	overview	0	{"rows":5,"columns":[{"name":"name","numbers":0,"infinite":0,"missing":0,"text":5,"min":null,"max":null,"mean":null,"deviation":null,"points":[],"histogram":null},{"name":"mass","numbers":5,"infinite":0,"missing":0,"text":0,"min":-2.25,"max":1000.0,"mean":201.275,"deviation":446.5137735837496,"points":[{"index":0,"rows":1,"rank":0,"min":1.5,"max":1.5},{"index":1,"rows":1,"rank":0,"min":-2.25,"max":-2.25},{"index":2,"rows":1,"rank":1,"min":1000.0,"max":1000.0},{"index":3,"rows":1,"rank":1,"min":0.125,"max":0.125},{"index":4,"rows":1,"rank":2,"min":7.0,"max":7.0}],"histogram":{"start":-16.0,"width":16.0,"series":[{"ranks":[0,0],"counts":[1,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},{"ranks":[1,1],"counts":[0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1]},{"ranks":[2,2],"counts":[0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]}]}}]}
2	overview	0	{"rows":5,"columns":[{"name":"id","numbers":5,"infinite":0,"missing":0,"text":0,"min":0.0,"max":12.0,"mean":6.8,"deviation":5.805170109479997,"points":[{"index":0,"rows":1,"rank":0,"min":0.0,"max":0.0},{"index":1,"rows":1,"rank":0,"min":1.0,"max":1.0},{"index":2,"rows":1,"rank":1,"min":10.0,"max":10.0},{"index":3,"rows":1,"rank":1,"min":11.0,"max":11.0},{"index":4,"rows":1,"rank":1,"min":12.0,"max":12.0}],"histogram":{"start":0.0,"width":1.0,"series":[{"ranks":[0,0],"counts":[1,1,0,0,0,0,0,0,0,0,0,0,0]},{"ranks":[1,1],"counts":[0,0,0,0,0,0,0,0,0,0,1,1,1]}]}},{"name":"share","numbers":5,"infinite":0,"missing":0,"text":0,"min":0.0,"max":0.6666666666666666,"mean":0.26666666666666666,"deviation":0.27888667551135854,"points":[{"index":0,"rows":1,"rank":0,"min":0.0,"max":0.0},{"index":1,"rows":1,"rank":0,"min":0.3333333333333333,"max":0.3333333333333333},{"index":2,"rows":1,"rank":1,"min":0.0,"max":0.0},{"index":3,"rows":1,"rank":1,"min":0.3333333333333333,"max":0.3333333333333333},{"index":4,"rows":1,"rank":1,"min":0.6666666666666666,"max":0.6666666666666666}],"histogram":{"start":0.0,"width":0.015625,"series":[{"ranks":[0,0],"counts":[1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},{"ranks":[1,1],"counts":[1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1]}]}}]}
3	image	0	{"shape":[5,6],"axes":[0,1],"plane":null,"height":5,"width":6,"step":[1,1],"values":[0.0,1.0,2.0,3.0,4.0,5.0,6.0,7.0,8.0,9.0,10.0,11.0,12.0,13.0,14.0,15.0,16.0,17.0,18.0,19.0,20.0,21.0,22.0,23.0,24.0,25.0,26.0,27.0,28.0,29.0]}
3	overview	0	{"rows":30,"columns":[{"name":"value","numbers":30,"infinite":0,"missing":0,"text":0,"min":0.0,"max":29.0,"mean":14.5,"deviation":8.803408430829505,"points":[{"index":0,"rows":1,"rank":null,"min":0.0,"max":0.0},{"index":1,"rows":1,"rank":null,"min":1.0,"max":1.0},{"index":2,"rows":1,"rank":null,"min":2.0,"max":2.0},{"index":3,"rows":1,"rank":null,"min":3.0,"max":3.0},{"index":4,"rows":1,"rank":null,"min":4.0,"max":4.0},{"index":5,"rows":1,"rank":null,"min":5.0,"max":5.0},{"index":6,"rows":1,"rank":null,"min":6.0,"max":6.0},{"index":7,"rows":1,"rank":null,"min":7.0,"max":7.0},{"index":8,"rows":1,"rank":null,"min":8.0,"max":8.0},{"index":9,"rows":1,"rank":null,"min":9.0,"max":9.0},{"index":10,"rows":1,"rank":null,"min":10.0,"max":10.0},{"index":11,"rows":1,"rank":null,"min":11.0,"max":11.0},{"index":12,"rows":1,"rank":null,"min":12.0,"max":12.0},{"index":13,"rows":1,"rank":null,"min":13.0,"max":13.0},{"index":14,"rows":1,"rank":null,"min":14.0,"max":14.0},{"index":15,"rows":1,"rank":null,"min":15.0,"max":15.0},{"index":16,"rows":1,"rank":null,"min":16.0,"max":16.0},{"index":17,"rows":1,"rank":null,"min":17.0,"max":17.0},{"index":18,"rows":1,"rank":null,"min":18.0,"max":18.0},{"index":19,"rows":1,"rank":null,"min":19.0,"max":19.0},{"index":20,"rows":1,"rank":null,"min":20.0,"max":20.0},{"index":21,"rows":1,"rank":null,"min":21.0,"max":21.0},{"index":22,"rows":1,"rank":null,"min":22.0,"max":22.0},{"index":23,"rows":1,"rank":null,"min":23.0,"max":23.0},{"index":24,"rows":1,"rank":null,"min":24.0,"max":24.0},{"index":25,"rows":1,"rank":null,"min":25.0,"max":25.0},{"index":26,"rows":1,"rank":null,"min":26.0,"max":26.0},{"index":27,"rows":1,"rank":null,"min":27.0,"max":27.0},{"index":28,"rows":1,"rank":null,"min":28.0,"max":28.0},{"index":29,"rows":1,"rank":null,"min":29.0,"max":29.0}],"histogram":{"start":0.0,"width":1.0,"series":[{"ranks":null,"counts":[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]}]}}]}
4	overview	0	{"rows":6,"columns":[{"name":"line","numbers":0,"infinite":0,"missing":0,"text":6,"min":null,"max":null,"mean":null,"deviation":null,"points":[],"histogram":null}]}
5	overview	0	{"rows":13,"columns":[{"name":"value","numbers":13,"infinite":0,"missing":0,"text":0,"min":100.0,"max":405.0,"mean":317.0769230769231,"deviation":99.61547866543428,"points":[{"index":0,"rows":1,"rank":0,"min":100.0,"max":100.0},{"index":1,"rows":1,"rank":1,"min":200.0,"max":200.0},{"index":2,"rows":1,"rank":1,"min":201.0,"max":201.0},{"index":3,"rows":1,"rank":2,"min":300.0,"max":300.0},{"index":4,"rows":1,"rank":2,"min":301.0,"max":301.0},{"index":5,"rows":1,"rank":2,"min":302.0,"max":302.0},{"index":6,"rows":1,"rank":2,"min":303.0,"max":303.0},{"index":7,"rows":1,"rank":3,"min":400.0,"max":400.0},{"index":8,"rows":1,"rank":3,"min":401.0,"max":401.0},{"index":9,"rows":1,"rank":3,"min":402.0,"max":402.0},{"index":10,"rows":1,"rank":3,"min":403.0,"max":403.0},{"index":11,"rows":1,"rank":3,"min":404.0,"max":404.0},{"index":12,"rows":1,"rank":3,"min":405.0,"max":405.0}],"histogram":{"start":96.0,"width":8.0,"series":[{"ranks":[0,0],"counts":[1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},{"ranks":[1,1],"counts":[0,0,0,0,0,0,0,0,0,0,0,0,0,2,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},{"ranks":[2,2],"counts":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,4,0,0,0,0,0,0,0,0,0,0,0,0,0]},{"ranks":[3,3],"counts":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,6]}]}}]}
\.
COPY public.files (id, name, hash, bytes, used_at) FROM stdin;
97592ebddeb01127d33b2e2a6f67f2c8	masses.csv	8c031d411d3dd50e49b709cbd3a756ad0f045b1d480e2b23b61ae9a854830a61	75	2026-12-25 14:19:12.564265+00
fe65fd5bbfd785117816efabc5fd9cff	records.py	f69a028be50df5e69c73307eceaa90e2336cd96785626a50cd92f87150118986	169	2026-12-25 14:19:15.092649+00
755649c211c9f95cc4aafd9542932532	image.u8	f2192584b67da35dfc26f743e5f53bb0376046f899dc6dabd5e7b541ae86c32f	30	2026-12-25 14:19:18.000374+00
e0654ba2fd9abf02f635079e1357ed5e	samples.txt	c6b39a37aa42bdd454f15806269ca1d0d417cd4823ec7a3db809908d6214f4dc	12	2026-12-25 14:19:20.53537+00
\.
COPY public.jobs (id, kind, name, ranks, state, verdict, summary, spec, env, file_ids, idempotency_key, created_at, started_at, finished_at, version, service, lease_until, cancel_requested, last_sequence, rerun_of, verifies, launch, input, heading, report, store_report, slices, slices_done, input_rows_done, placed_slices, placed_rows, rounds, result_rows, result_bytes, assembled, strip) FROM stdin;
1	run	A table	3	succeeded	passed	Gathered 5 rows from 3 ranks.	{"kind":"run","name":"A table","ranks":3,"command":["cat"],"input":{"file":"97592ebddeb01127d33b2e2a6f67f2c8"}}	{}	{97592ebddeb01127d33b2e2a6f67f2c8}	\N	2026-12-25 14:19:12.436197+00	2026-12-25 14:19:12.484359+00	2026-12-25 14:19:14.914912+00	9	earlier	\N	f	4	\N	\N	{"launcher": "local", "slurm_id": null, "start_workers": "spawn"}	{"detected":"Read as UTF-8 with a byte-order mark, semicolons between cells, decimal commas and CRLF or CR line ends.","dialect":{"encoding":"UTF-8","bom":true,"delimiter":";","decimal":",","carriage_returns":true,"skipped_lines":0,"empty_rows":0,"final_newline_added":false},"rows":5,"columns":["name","mass"],"shape":null}	{"csv":[110,97,109,101,44,109,97,115,115,10],"datatype":null,"shape":null,"npy":false}	{"verdict":"passed","findings":[],"checks":[{"rule":"negative-count","outcome":"passed"},{"rule":"buffer-overrun","outcome":"passed"},{"rule":"write-overlap","outcome":"passed"},{"rule":"read-overlap","outcome":"passed"},{"rule":"type-mismatch","outcome":"passed"},{"rule":"count-mismatch","outcome":"passed"},{"rule":"int-overflow","outcome":"passed"},{"rule":"large-message","outcome":"passed"},{"rule":"array-length","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"},{"rule":"checksum-mismatch","outcome":"passed"}],"fixed":null}	\N	3	3	5	3	5	2	5	56	f	[[0,2],[1,2],[2,1]]
5	replay	A replay	4	succeeded	errors	Observed: rank 3 wrote 3 elements past the end of the root's buffer (elements 10 to 12).	{"kind":"replay","name":"A replay","layout":{"collective":"gatherv","datatype":"MPI_INT","counts":[1,2,4,6],"displs":[0,1,3,7],"buffer_len":10}}	{}	{}	\N	2026-12-25 14:19:22.420027+00	2026-12-25 14:19:22.448135+00	2026-12-25 14:19:24.36549+00	11	earlier	\N	f	6	\N	\N	{"launcher": "local", "slurm_id": null, "start_workers": "spawn"}	\N	{"csv":null,"datatype":"MPI_INT","shape":null,"npy":false}	{"verdict":"errors","findings":[{"rule":"buffer-overrun","severity":"error","ranks":[3],"cause":"buffer-too-small","message":"Rank 3 writes elements 7 to 12, but the root's buffer holds 10. Allocate 13.","location":null,"buffer":{"side":"root","rank":0},"elements":{"start":10,"end":13},"bytes":{"start":40,"end":52}},{"rule":"guard-damaged","severity":"error","ranks":[3],"cause":"buffer-too-small","message":"Observed: rank 3 wrote 3 elements past the end of the root's buffer (elements 10 to 12).","location":null,"buffer":{"side":"root","rank":0},"elements":{"start":10,"end":13},"bytes":{"start":40,"end":52}}],"checks":[{"rule":"negative-count","outcome":"passed"},{"rule":"buffer-overrun","outcome":"failed"},{"rule":"write-overlap","outcome":"passed"},{"rule":"type-mismatch","outcome":"passed"},{"rule":"count-mismatch","outcome":"passed"},{"rule":"int-overflow","outcome":"passed"},{"rule":"large-message","outcome":"passed"},{"rule":"array-length","outcome":"passed"},{"rule":"invalid-root","outcome":"passed"},{"rule":"guard-damaged","outcome":"failed"},{"rule":"checksum-mismatch","outcome":"passed"}],"fixed":{"collective":"gatherv","datatype":"MPI_INT","counts":[1,2,4,6],"displs":[0,1,3,7],"buffer_len":13}}	\N	4	4	0	0	0	0	13	52	f	[[0,1],[1,2],[2,4],[3,6]]
2	run	Binary records	2	succeeded	passed	Gathered 5 elements from 2 ranks.	{"kind":"run","name":"Binary records","ranks":2,"command":["python3","records.py"],"files":["fe65fd5bbfd785117816efabc5fd9cff"],"output":{"datatype":{"struct":{"fields":[{"name":"id","offset":0,"count":1,"of":"MPI_INT"},{"name":"share","offset":8,"count":1,"of":"MPI_DOUBLE"}]}}}}	{}	{fe65fd5bbfd785117816efabc5fd9cff}	\N	2026-12-25 14:19:14.993866+00	2026-12-25 14:19:15.063816+00	2026-12-25 14:19:17.707564+00	8	earlier	\N	f	3	\N	\N	{"launcher": "local", "slurm_id": null, "start_workers": "spawn"}	\N	{"csv":null,"datatype":{"struct":{"fields":[{"name":"id","offset":0,"count":1,"of":"MPI_INT"},{"name":"share","offset":8,"count":1,"of":"MPI_DOUBLE"}]}},"shape":null,"npy":false}	{"verdict":"passed","findings":[],"checks":[{"rule":"negative-count","outcome":"passed"},{"rule":"buffer-overrun","outcome":"passed"},{"rule":"write-overlap","outcome":"passed"},{"rule":"type-mismatch","outcome":"passed"},{"rule":"count-mismatch","outcome":"passed"},{"rule":"int-overflow","outcome":"passed"},{"rule":"large-message","outcome":"passed"},{"rule":"array-length","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"},{"rule":"checksum-mismatch","outcome":"passed"}],"fixed":null}	\N	2	2	0	2	5	2	5	80	f	[[0,2],[1,3]]
4	run	A failed rank	3	failed	unchecked	Rank 1 exited with code 3 on input rows 2 to 3 (from 0); its stderr ends: no such sample	{"kind":"run","name":"A failed rank","ranks":3,"command":["sh","-c","cat; [ \\"$GATHERBOARD_RANK\\" != 1 ] || { echo \\"no such sample\\" >&2; exit 3; }"],"input":{"file":"e0654ba2fd9abf02f635079e1357ed5e","format":"lines"}}	{}	{e0654ba2fd9abf02f635079e1357ed5e}	\N	2026-12-25 14:19:20.459608+00	2026-12-25 14:19:20.508805+00	2026-12-25 14:19:22.35931+00	7	earlier	\N	f	2	\N	\N	{"launcher": "local", "slurm_id": null, "start_workers": "spawn"}	{"detected":"Read as UTF-8 and used as it is.","dialect":{"encoding":"UTF-8","bom":false,"delimiter":",","decimal":".","carriage_returns":false,"skipped_lines":0,"empty_rows":0,"final_newline_added":false},"rows":6,"columns":[],"shape":null}	\N	{"verdict":"passed","findings":[],"checks":[{"rule":"negative-count","outcome":"passed"},{"rule":"buffer-overrun","outcome":"passed"},{"rule":"write-overlap","outcome":"passed"},{"rule":"read-overlap","outcome":"passed"},{"rule":"type-mismatch","outcome":"passed"},{"rule":"count-mismatch","outcome":"passed"},{"rule":"int-overflow","outcome":"passed"},{"rule":"large-message","outcome":"passed"},{"rule":"array-length","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"},{"rule":"checksum-mismatch","outcome":"passed"}],"fixed":null}	\N	3	3	6	3	6	3	6	12	f	[[0,2],[1,2],[2,2]]
6	trace	A trace	2	failed	errors	The program was stopped before a harmful call (--keep-going lets it go on); 1 error in 4 collective calls at 2 sites.	{"kind":"trace","name":"A trace","ranks":2,"command":["./samples"],"cwd":"/home/me/work"}	{}	{}	\N	2026-12-25 14:19:24.451451+00	2026-12-25 14:19:24.470299+00	2026-12-25 14:19:25.736784+00	8	earlier	\N	f	3	\N	\N	{"launcher": "local", "slurm_id": null, "start_workers": null}	\N	\N	{"verdict":"errors","findings":[{"rule":"buffer-overrun","severity":"error","ranks":[1],"cause":"buffer-too-small","message":"Rank 1 writes elements 2 to 4, but the root's buffer holds 4. Allocate 5. That buffer is the heap block `kept` allocated at samples.c:35, on rank 0.","location":{"file":"samples.c","line":36},"buffer":{"side":"root","rank":0},"elements":{"start":4,"end":5},"bytes":{"start":32,"end":40}}],"checks":[{"rule":"buffer-overrun","outcome":"failed"},{"rule":"write-overlap","outcome":"passed"},{"rule":"negative-count","outcome":"passed"},{"rule":"array-length","outcome":"passed"},{"rule":"invalid-argument","outcome":"passed"},{"rule":"invalid-root","outcome":"passed"},{"rule":"buffer-alias","outcome":"passed"},{"rule":"in-place-misuse","outcome":"passed"},{"rule":"in-flight-reuse","outcome":"passed"},{"rule":"count-mismatch","outcome":"unchecked","reason":"The program did not run to its end."},{"rule":"type-mismatch","outcome":"unchecked","reason":"The program did not run to its end."},{"rule":"root-mismatch","outcome":"unchecked","reason":"The program did not run to its end."},{"rule":"op-mismatch","outcome":"unchecked","reason":"The program did not run to its end."},{"rule":"sequence-mismatch","outcome":"unchecked","reason":"The program did not run to its end."},{"rule":"request-leak","outcome":"unchecked","reason":"The program did not run to its end."},{"rule":"stall","outcome":"unchecked","reason":"The program did not run to its end."}],"fixed":{"collective":"gatherv","datatype":"MPI_DOUBLE","counts":[2,3],"displs":[0,2],"buffer_len":5,"rank_counts":[2,3],"rank_buffer_bytes":[16,24]}}	\N	0	0	0	0	0	0	0	0	f	[]
3	run	Tiles	4	succeeded	passed	Put 4 tiles together into an array of 5×6.	{"kind":"run","name":"Tiles","ranks":4,"command":["cat"],"input":{"file":"755649c211c9f95cc4aafd9542932532","datatype":"MPI_UINT8_T","shape":[5,6]},"split":{"by":"tiles","halo":1,"grid":[2,2]}}	{}	{755649c211c9f95cc4aafd9542932532}	\N	2026-12-25 14:19:17.886993+00	2026-12-25 14:19:17.93931+00	2026-12-25 14:19:20.392258+00	11	earlier	\N	f	6	\N	\N	{"launcher": "local", "slurm_id": null, "start_workers": "spawn"}	{"detected":"Read as raw MPI_UINT8_T elements with the shape [5, 6].","dialect":null,"rows":5,"columns":[],"shape":[5,6]}	{"csv":null,"datatype":"MPI_UINT8_T","shape":[5,6],"npy":false}	{"verdict":"passed","findings":[],"checks":[{"rule":"negative-count","outcome":"passed"},{"rule":"buffer-overrun","outcome":"passed"},{"rule":"write-overlap","outcome":"passed"},{"rule":"read-overlap","outcome":"passed"},{"rule":"type-mismatch","outcome":"passed"},{"rule":"count-mismatch","outcome":"passed"},{"rule":"int-overflow","outcome":"passed"},{"rule":"large-message","outcome":"passed"},{"rule":"array-length","outcome":"passed"},{"rule":"guard-damaged","outcome":"passed"},{"rule":"checksum-mismatch","outcome":"passed"}],"fixed":null}	\N	4	4	0	4	30	2	30	30	t	[[0,9],[1,9],[2,6],[3,6]]
\.
COPY public.logs (job_id, id, rank, is_stdout, data) FROM stdin;
4	1	1	f	\\x6e6f20737563682073616d706c650a
\.
COPY public.rounds (job_id, number, body) FROM stdin;
1	0	{"number":0,"at_ms":9,"datatype":"MPI_BYTE","counts":[],"displs":[],"input_counts":[36,33,17],"input_displs":[0,36,69],"passed":true,"findings":[]}
1	1	{"number":1,"at_ms":168,"datatype":"MPI_BYTE","counts":[26,23,7],"displs":[0,26,49],"input_counts":[],"input_displs":[],"passed":true,"findings":[]}
2	0	{"number":0,"at_ms":1094,"datatype":"struct","counts":[0,3],"displs":[0,0],"input_counts":[],"input_displs":[],"passed":true,"findings":[]}
2	1	{"number":1,"at_ms":1160,"datatype":"struct","counts":[2,0],"displs":[0,2],"input_counts":[],"input_displs":[],"passed":true,"findings":[]}
3	0	{"number":0,"at_ms":0,"datatype":"MPI_UINT8_T","counts":[],"displs":[],"input_counts":[16,16,12,12],"input_displs":[0,16,32,44],"passed":true,"findings":[]}
3	1	{"number":1,"at_ms":145,"datatype":"MPI_UINT8_T","counts":[9,9,6,6],"displs":[0,9,18,24],"input_counts":[],"input_displs":[],"passed":true,"findings":[]}
4	0	{"number":0,"at_ms":0,"datatype":"MPI_BYTE","counts":[],"displs":[],"input_counts":[4,4,4],"input_displs":[0,4,8],"passed":true,"findings":[]}
4	1	{"number":1,"at_ms":67,"datatype":"MPI_BYTE","counts":[0,4,0],"displs":[0,0,4],"input_counts":[],"input_displs":[],"passed":true,"findings":[]}
4	2	{"number":2,"at_ms":90,"datatype":"MPI_BYTE","counts":[4,0,4],"displs":[0,4,4],"input_counts":[],"input_displs":[],"passed":true,"findings":[]}
\.
SELECT pg_catalog.setval('public.jobs_id_seq', 6, true);
SELECT pg_catalog.setval('public.logs_id_seq', 1, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (job_id, slice, first_row);
ALTER TABLE ONLY public.contributions
    ADD CONSTRAINT contributions_pkey PRIMARY KEY (job_id, slice);
ALTER TABLE ONLY public.details
    ADD CONSTRAINT details_pkey PRIMARY KEY (job_id, kind, key);
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_idempotency_key_key UNIQUE (idempotency_key);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (job_id, id);
ALTER TABLE ONLY public.rounds
    ADD CONSTRAINT rounds_pkey PRIMARY KEY (job_id, number);
CREATE INDEX contributions_by_displacement ON public.contributions USING btree (job_id, displacement);
CREATE INDEX jobs_by_kind ON public.jobs USING btree (kind, id);
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, id);
CREATE INDEX jobs_by_verdict ON public.jobs USING btree (verdict, id);
CREATE INDEX logs_by_rank ON public.logs USING btree (job_id, rank, id);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.contributions
    ADD CONSTRAINT contributions_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.details
    ADD CONSTRAINT details_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.rounds
    ADD CONSTRAINT rounds_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
