"""A Postgres server of the operator's own, with certificates made as its manual says, and PgBouncer."""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from harness import clean_env, until

OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_OWNER = {"user": OWNER.pw_uid, "group": OWNER.pw_gid, "extra_groups": []} if OWNER else {}
# From "Creating Certificates" in the manual. None has alternative names, and those signed are X.509 v1.
CERTIFICATES = """
printf '[v3_ca]\\nbasicConstraints = critical,CA:true\\n' >extensions
request() { openssl req -new -nodes -text -out $1.csr -keyout $1.key -subj "/CN=$2"; }
sign() { openssl x509 -req -in $1.csr -text -days 9 -out $1.crt "${@:2}"; }
self_signed() { openssl req -new -x509 -days 9 -nodes -text -out $1.crt -keyout $1.key -subj "/CN=$2"; }
self_signed self localhost
self_signed address 127.0.0.1
request root root.example.org
sign root -extfile extensions -extensions v3_ca -signkey root.key
for name in signed:localhost client:certified; do
    request ${name%:*} ${name#*:}
    sign ${name%:*} -CA root.crt -CAkey root.key -CAcreateserial
done
openssl rsa -in client.key -traditional -aes128 -passout pass:phrase -out locked.key
cat address.crt root.crt >bundle.crt
chmod 600 *.key
"""
ACCESS = """
local all all trust
hostssl all certified 127.0.0.1/32 cert
hostssl all encrypted 127.0.0.1/32 trust
hostnossl all plain 127.0.0.1/32 trust
host all ann 127.0.0.1/32 scram-sha-256
host all admin 127.0.0.1/32 trust
"""
PASSWORD = "p@ss +w'rd"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def psql(address, statement, **env):
    command = ["psql", "-XAtqw", "-v", "ON_ERROR_STOP=1", address, "-c", statement]
    return subprocess.run(command, env=clean_env(**env), capture_output=True, text=True)


class Postgres:
    """On a free loopback port. Its roles share the rights of `ann`."""

    def __init__(self, folder):
        self.folder, self.port, self.made = folder, free_port(), 0
        folder.mkdir()
        if OWNER:
            os.chown(folder, OWNER.pw_uid, OWNER.pw_gid)
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        tools = (debian[-1] if debian else Path(shutil.which("initdb"))).parent
        self.inside = {"cwd": folder, "env": clean_env(), **AS_OWNER}
        for command in (
            ["bash", "-ec", CERTIFICATES],
            [tools / "initdb", "--no-sync", "-E", "UTF8", "--locale=C", "-U", "admin", "data"],
        ):
            subprocess.run(command, check=True, capture_output=True, **self.inside)
        (folder / "data/pg_hba.conf").write_text(ACCESS)
        options = ["-p", str(self.port), "-h", "127.0.0.1", "-k", folder, "-c", "log_min_messages=panic"]
        self.process = subprocess.Popen([tools / "postgres", "-D", "data", *options], **self.inside)
        until(lambda: psql(self.url("postgres", "admin"), "SELECT").returncode == 0)
        self.sql(f"CREATE ROLE ann LOGIN PASSWORD $${PASSWORD}$$")
        for role in ("certified", "encrypted", "plain"):
            self.sql(f"CREATE ROLE {role} LOGIN IN ROLE ann; ALTER ROLE {role} SET role = ann")
        self.show_certificate("signed")
        self.set(ssl_ca_file=folder / "root.crt", ssl="on")

    def url(self, database, user="plain", port=None):
        return f"postgres://{user}@127.0.0.1:{port or self.port}/{database}"

    def sql(self, statement, database="postgres"):
        options = "-c default_transaction_read_only=off"
        done = psql(self.url(database, "admin"), statement, PGOPTIONS=options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def set(self, **settings):
        for name, value in settings.items():
            self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        before = self.sql("SELECT pg_conf_load_time()")
        self.process.send_signal(signal.SIGHUP)
        until(lambda: self.sql("SELECT pg_conf_load_time()") != before)

    def show_certificate(self, name):
        self.set(ssl_cert_file=self.folder / f"{name}.crt", ssl_key_file=self.folder / f"{name}.key")

    def new_database(self, options="OWNER ann"):
        self.made += 1
        self.sql(f"CREATE DATABASE lab{self.made} TEMPLATE template0 {options}")
        return f"lab{self.made}"

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    @contextlib.contextmanager
    def pgbouncer(self, database, *settings):
        """Gives a URL through PgBouncer, which has its defaults but for `settings`."""
        port, file = free_port(), self.folder / "pgbouncer.ini"
        lines = ["[databases]", f"* = host={self.folder} port={self.port}", "[pgbouncer]", *settings]
        lines += ["listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir ="]
        file.write_text("\n".join([*lines, "auth_type = trust", "auth_file = users", ""]))
        (self.folder / "users").write_text('"ann" ""\n')
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        with subprocess.Popen([program, "-q", file], **self.inside) as pooler:
            try:
                until(lambda: psql(self.url(database, "ann", port), "SELECT").returncode == 0)
                yield self.url(database, "ann", port)
            finally:
                pooler.kill()
