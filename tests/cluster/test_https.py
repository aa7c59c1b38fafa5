"""A master that reaches a service on loopback through a reverse proxy, by HTTPS."""

import subprocess

import jobs
import pytest
from harness import until
from lab import HEAD, LAB, OPENMPI4, listens, sh
from launchers import write_launchers

PROXY = """
defaults
  mode http
  timeout connect 5s
  timeout client 60s
  timeout server 60s
frontend outside
  bind {head}:443 ssl crt {folder}/head.pem
  http-request deny unless {{ path_beg /board/master/ }}
  default_backend service
backend service
  server service {address}
"""


@pytest.fixture
def proxied(start_service, tmp_path):
    key = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1"]
    authority, its_key = LAB / "authority.pem", tmp_path / "authority.key"
    sh("openssl", "req", *key, "-subj", "/CN=Lab", "-keyout", its_key, "-out", authority)
    leaf = ["-addext", "subjectAltName=DNS:head", "-addext", "basicConstraints=CA:FALSE", "-subj", "/CN=head"]
    files = ["-keyout", tmp_path / "head.pem.key", "-out", tmp_path / "head.pem"]
    sh("openssl", "req", *key, *leaf, "-CA", authority, "-CAkey", its_key, *files)

    url = "https://head/board"
    wary = OPENMPI4.launcher("hostfile", hostfile=OPENMPI4.hostfile(node1=3, node2=2), service_url=url)
    file = write_launchers(tmp_path, wary=wary, trusting=wary | {"env": {"SSL_CERT_FILE": str(authority)}})
    service = start_service("--launchers", file, "--public-url", url)
    settings = tmp_path / "haproxy.cfg"
    settings.write_text(PROXY.format(head=HEAD, folder=tmp_path, address=service.url.removeprefix("http://")))
    with subprocess.Popen(["haproxy", "-db", "-f", settings]) as proxy:
        try:
            until(lambda: listens(HEAD, 443))
            yield service
        finally:
            proxy.terminate()


def test_the_master_uses_https_and_checks_the_certificate(proxied):
    job = jobs.scale(proxied, launcher="trusting")
    assert jobs.hosts_of(proxied, job) == ["node1", "node1", "node2", "node2"]

    job = proxied.run(ranks=2, command=["true"], launcher="wary")
    assert job["state"] == "failed"
    assert "cannot use https://head/board" in job["summary"] and "certificate" in job["summary"]
