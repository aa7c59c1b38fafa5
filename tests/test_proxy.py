"""The command line behind a proxy with HTTPS and a limit on uploads."""

import contextlib
import http.server
import ssl
import subprocess
import threading

import pytest
from harness import GATHERBOARD, clean_env


class Refuser(http.server.BaseHTTPRequestHandler):
    """Lists no jobs, and refuses an upload before its body as nginx does."""

    protocol_version = "HTTP/1.1"

    def handle_expect_100(self):
        self.send_error(413)
        return False

    def do_GET(self):
        body = b'{"jobs": [], "total": 0}'
        self.send_response(200)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def proxy(folder, scheme, is_authority=False):
    """Gives its address. Its certificate signs itself, and is `cert` in `folder`."""
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert"
    make += f" -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:{str(is_authority).upper()}"
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(folder / "cert", folder / "key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"{scheme}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def cli(url, *words, **env):
    env = clean_env(GATHERBOARD_URL=url, GATHERBOARD_TOKEN="any", **env)
    return subprocess.run([GATHERBOARD, *words], env=env, capture_output=True, text=True)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxys_limit_on_uploads_is_named(tmp_path, scheme):
    (tmp_path / "t.csv").write_text("x\n1\n")
    with proxy(tmp_path, scheme) as url:
        done = cli(
            url, "run", "-n", "1", "--input", tmp_path / "t.csv", "cat", SSL_CERT_FILE=tmp_path / "cert"
        )
    assert done.returncode != 0 and "client_max_body_size" in done.stderr


def test_a_certificate_that_is_refused_gets_the_remedy_that_works(tmp_path):
    trust = {"SSL_CERT_FILE": tmp_path / "cert"}
    with proxy(tmp_path, "https", is_authority=True) as url:
        assert "CA:FALSE" in cli(url, "jobs", **trust).stderr
    with proxy(tmp_path, "https") as url:
        untrusted = cli(url, "jobs").stderr
        assert "SSL_CERT_FILE" in untrusted and "gatherboard serve" not in untrusted
        assert cli(url, "jobs", **trust).returncode == 0
