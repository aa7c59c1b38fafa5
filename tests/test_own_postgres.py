"""The service on an operator's own Postgres: addresses, TLS, PgBouncer and the server's settings."""

import contextlib
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import psutil
import pytest
from databases import PASSWORD, Postgres, free_port, psql
from harness import GATHERBOARD, clean_env, until

COUNT = {"ranks": 2, "command": ["sh", "-c", "echo $GATHERBOARD_RANK"]}


@pytest.fixture(scope="module")
def postgres(commons):
    server = Postgres(commons / "operator")
    yield server
    server.stop()


@pytest.fixture
def refusal(tmp_path):
    """Gives what the service says as it refuses to start, or None if it starts."""

    def serve(url, **env):
        command = [GATHERBOARD, "serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "data"]
        env = clean_env(DATABASE_URL=url, HOME=str(tmp_path)) | env
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=env, **pipes) as process:
            if process.stdout.readline():
                process.terminate()
                process.communicate()
                return None
            assert process.wait() == 1
            return process.stderr.read()

    return serve


@pytest.fixture
def agrees_with_psql(refusal, tmp_path):
    def check(address, cause=None, **env):
        env |= {"HOME": str(tmp_path)}
        theirs, ours = psql(address, "SELECT", **env), refusal(address, **env)
        assert (theirs.returncode == 0) == (cause is None), (address, theirs.stderr)
        assert ours is None if cause is None else cause in (ours or ""), (address, ours)
        assert PASSWORD not in (ours or "")

    return check


def test_every_form_of_address_works_as_in_psql(postgres, agrees_with_psql, tmp_path):
    name, port, folder = postgres.new_database(), postgres.port, postgres.folder
    password = quote(PASSWORD, safe="+")
    for address in [
        f"postgresql://ann:{password}@localhost:{port}/{name}?connect_timeout=5&application_name=x",
        f"postgres://ann@127.0.0.1/{name}?port={port}&password={password}",
        f"postgres://ann@/{name}?host={folder}&port={port}&sslmode=require",
        f"postgres://ann@{quote(str(folder), safe='')}:{port}/{name}",
        f"postgres://plain@127.0.0.1:{free_port()},localhost:{port}/{name}?target_session_attrs=read-write",
        f"postgres://encrypted@127.0.0.1:{port}/{name}?sslmode=allow",
        rf"host=127.0.0.1 port = {port} dbname={name} user=ann password='p@ss +w\'rd'",
    ]:
        agrees_with_psql(address)
    agrees_with_psql(name, PGHOST="127.0.0.1", PGPORT=str(port), PGUSER="ann", PGPASSWORD=PASSWORD)
    (tmp_path / ".pg_service.conf").write_text(f"[lab]\nhost=127.0.0.1\nport={port}\nuser=ann\n")
    agrees_with_psql(f"service=lab dbname={name}", "password authentication failed")
    (tmp_path / ".pgpass").write_text(f"elsewhere:*:*:*:wrong\n127.0.0.1:{port}:*:ann:{PASSWORD}\n")
    (tmp_path / ".pgpass").chmod(0o600)
    agrees_with_psql(f"service=lab dbname={name}")
    agrees_with_psql("service=absent", "no pg_service.conf has the service `absent`")
    agrees_with_psql(postgres.url(name, port=free_port()), "Connection refused")


def test_the_manuals_certificates_are_judged_as_in_psql(postgres, agrees_with_psql, refusal, tmp_path):
    name = postgres.new_database()
    for file in [*postgres.folder.glob("*.crt"), *postgres.folder.glob("*.key")]:
        shutil.copy(file, tmp_path)

    def url(mode, host="localhost", user="encrypted", **files):
        keys = "".join(f" {key}={tmp_path / file}" for key, file in files.items())
        return f"host={host} hostaddr=127.0.0.1 port={postgres.port} user={user} dbname={name} sslmode={mode}{keys}"

    for mode in ("prefer", "require"):
        agrees_with_psql(url(mode))
    agrees_with_psql(url("verify-full", sslrootcert="root.crt"))
    agrees_with_psql(url("verify-full", sslrootcert="bundle.crt"))
    agrees_with_psql(url("verify-ca", "other", sslrootcert="root.crt"))
    agrees_with_psql(url("verify-full", "other", sslrootcert="root.crt"), "hostname mismatch")
    agrees_with_psql(url("verify-full", "127.0.0.1", sslrootcert="root.crt"), "is not for 127.0.0.1")
    agrees_with_psql(url("verify-full", sslrootcert="absent.crt"), "absent.crt cannot be read")
    for mode in ("require", "verify-ca"):
        agrees_with_psql(url(mode, sslrootcert="self.crt"), "is not trusted")
    client = {"user": "certified", "sslcert": "client.crt"}
    agrees_with_psql(url("require", **client, sslkey="client.key"))
    agrees_with_psql(url("require", **client, sslkey="locked.key") + " sslpassword=phrase")
    agrees_with_psql(url("require", **client, sslkey="self.key"), "is not the key of sslcert")

    # psql knows this from version 16 on.
    system = f"postgres://encrypted@localhost:{postgres.port}/{name}?sslrootcert=system"
    assert refusal(system, SSL_CERT_FILE=str(tmp_path / "root.crt")) is None
    assert "is not trusted" in refusal(system)
    try:
        postgres.show_certificate("self")
        agrees_with_psql(url("verify-full", sslrootcert="self.crt"))
        postgres.show_certificate("address")
        agrees_with_psql(url("verify-full", "127.0.0.1", sslrootcert="address.crt"))
    finally:
        postgres.show_certificate("signed")


@pytest.mark.parametrize("user", ["encrypted", f"ann:{quote(PASSWORD, safe='')}"], ids=["trust", "password"])
def test_results_and_a_backup_travel_over_tls(postgres, start_service, tmp_path, user):
    first, second = (postgres.url(postgres.new_database(), user) + "?sslmode=require" for _ in range(2))
    own = start_service("--database-url", first)
    job = own.run(ranks=2, command=["seq", "400000"])
    expected = "".join(f"{n}\n" for n in range(1, 400_001)).encode() * 2
    assert own.result(job) == expected
    for verb, url, data_dir in [("backup", first, own.data_dir), ("restore", second, tmp_path / "new")]:
        done = own.cli(verb, tmp_path / "backup", "--data-dir", data_dir, "--database-url", url)
        assert done.returncode == 0, done.stderr
    assert start_service("--database-url", second, data_dir=tmp_path / "new").result(job) == expected


def test_pgbouncer_works_in_session_mode_and_is_named_in_the_others(postgres, start_service, refusal):
    name = postgres.new_database()
    with postgres.pgbouncer(name) as url:
        own = start_service("--database-url", url)
        job = own.run(**COUNT)
        with ThreadPoolExecutor(40) as clients:
            assert set(clients.map(lambda _: own.result(job), range(200))) == {b"0\n1\n"}
        own.stop()
    for mode in ("transaction", "statement"):
        with postgres.pgbouncer(name, f"pool_mode = {mode}") as url:
            assert "pool_mode = session" in refusal(url)


def test_a_database_that_will_not_do_is_named_at_the_start(postgres, refusal):
    def fault(options, statement="SELECT"):
        name = postgres.new_database(options)
        postgres.sql(statement.format(name), name)
        return refusal(postgres.url(name))

    assert "is in LATIN1" in fault("OWNER ann ENCODING 'LATIN1'")
    assert "ON SCHEMA public TO ann" in fault("OWNER admin", "REVOKE CREATE ON SCHEMA public FROM public")
    assert "belong to admin" in fault("OWNER ann", "CREATE TABLE jobs ()")
    assert "GRANT EXECUTE" in fault(
        "OWNER ann", "REVOKE EXECUTE ON FUNCTION pg_logical_emit_message(boolean, text, text) FROM public"
    )
    assert "is 2, and the service needs 3" in fault("OWNER ann CONNECTION LIMIT 2")
    assert "read-only" in fault("OWNER ann", "ALTER DATABASE {} SET default_transaction_read_only = on")


def test_a_low_connection_limit_is_told_and_kept_to(postgres, start_service):
    own = start_service("--database-url", postgres.url(postgres.new_database("OWNER ann CONNECTION LIMIT 3")))
    assert "connection limit for the role ann is 3" in own.log.read_text()
    with ThreadPoolExecutor(4) as clients:
        assert set(clients.map(lambda _: own.result(own.run(**COUNT)), range(4))) == {b"0\n1\n"}


@contextlib.contextmanager
def read_only(postgres):
    postgres.set(default_transaction_read_only="on")
    try:
        yield
    finally:
        postgres.set(default_transaction_read_only="off")


def test_a_job_waits_while_the_database_is_read_only(postgres, start_service, tmp_path):
    own = start_service("--database-url", postgres.url(postgres.new_database()))
    script = f"echo a; until [ -e {tmp_path}/gate ]; do sleep .05; done; echo b"
    job = own.submit(ranks=1, command=["sh", "-c", script])
    until(lambda: own.job(job)["result_rows"])
    with read_only(postgres):
        (tmp_path / "gate").touch()
        time.sleep(3)
        assert (own.job(job)["state"], own.job(job)["result_rows"]) == ("running", 1)
        refused = own.request("POST", "/jobs", json={"kind": "run"} | COUNT)
        assert refused.status_code == 503 and "read-only" in refused.json()["detail"]
    assert own.result(own.wait(job)) == b"a\nb\n"


def test_the_service_follows_a_failover_to_the_urls_next_host(postgres, start_service):
    name = postgres.new_database()
    with contextlib.ExitStack() as first_host:
        port = first_host.enter_context(postgres.pgbouncer(name)).rsplit(":")[-1].split("/")[0]
        url = f"host=127.0.0.1,{postgres.folder} port={port},{postgres.port} user=ann dbname={name}"
        own = start_service("--database-url", url)
        job = own.run(**COUNT)
    until(lambda: own.request("GET", "/jobs").ok)
    assert own.result(job) == own.result(own.run(**COUNT)) == b"0\n1\n"


def stops_at_rest(postgres, writer):
    """Stops the log's writer, unless it is at work: it would then keep the lock that every commit needs."""
    writer.suspend()
    until(lambda: writer.status() == psutil.STATUS_STOPPED)
    if postgres.sql(f"SELECT wait_event FROM pg_stat_activity WHERE pid = {writer.pid}") == "WalWriterMain":
        return True
    writer.resume()
    return False


def test_what_is_acknowledged_is_on_disk_whatever_the_default(postgres, start_service):
    name = postgres.new_database()
    postgres.sql(f"ALTER DATABASE {name} SET synchronous_commit = off")
    own = start_service("--database-url", postgres.url(name))
    # With its log's writer stopped, Postgres flushes only for a commit that waits.
    pid = postgres.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
    writer = psutil.Process(int(pid))
    postgres.sql(
        """CREATE TABLE marks (lsn pg_lsn); GRANT ALL ON marks TO public;
        CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO marks VALUES (pg_current_wal_insert_lsn()); RETURN NULL; END';
        CREATE TRIGGER mark AFTER INSERT ON chunks FOR EACH ROW EXECUTE FUNCTION mark();
        CREATE TRIGGER mark AFTER INSERT ON files FOR EACH ROW EXECUTE FUNCTION mark()""",
        name,
    )
    unflushed = "SELECT count(*), count(*) FILTER (WHERE lsn > pg_current_wal_flush_lsn()) FROM marks"
    try:
        until(lambda: stops_at_rest(postgres, writer))
        own.upload("a.txt", "a\n")
        assert postgres.sql(unflushed, name) == "1|0"
        own.run(ranks=1, command=["echo", "a"])
        assert postgres.sql(unflushed, name) == "2|0"
    finally:
        writer.resume()
