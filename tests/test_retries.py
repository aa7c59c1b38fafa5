"""A request that is sent twice, as it is when its answer is lost, does its work once."""

import http.server
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from harness import GATHERBOARD, clean_env


@pytest.fixture
def lossy(service):
    """A proxy that passes every request on, and spoils the first answer to each in the way `lossy.how`."""
    seen = set()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name: self.headers[name] for name in ["authorization", "idempotency-key"]}
            answer = requests.request(self.command, service.url + self.path, headers=headers, data=body)
            spoil = self.command != "GET" and (self.command, self.path) not in seen
            seen.add((self.command, self.path))
            self.close_connection = True
            if spoil and (proxy.how == "closed" or proxy.how == "cut short" and not answer.content):
                return
            self.send_response(502 if spoil and proxy.how == "bad gateway" else answer.status_code)
            self.send_header("content-length", len(answer.content))
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(answer.content[:9] if spoil and proxy.how == "cut short" else answer.content)

        do_GET = do_POST = do_DELETE = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield proxy
        proxy.shutdown()


def ids(service, name):
    return sorted(job["id"] for job in service.get("/jobs", q=name).json()["jobs"])


@pytest.mark.parametrize("how", ["closed", "cut short", "bad gateway"])
def test_the_command_line_asks_again_and_makes_one_job(service, lossy, tmp_path, how):
    lossy.how, name = how, f"answer {how}"
    env = clean_env(GATHERBOARD_URL=f"http://127.0.0.1:{lossy.server_port}", GATHERBOARD_TOKEN=service.token)

    def cli(*arguments):
        done = subprocess.run([GATHERBOARD, *map(str, arguments)], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "in.csv").write_text("x\n1\n")
    assert cli("run", "-n", 1, "--name", name, "--input", tmp_path / "in.csv", "cat") == "x\n1\n"
    [first] = ids(service, name)
    assert cli("rerun", first) == "x\n1\n"
    [_, second] = ids(service, name)
    cli("delete", first)
    assert ids(service, name) == [second]


def test_reruns_with_one_key_make_one_job_even_at_once(service):
    failed = service.run(name="rerun by key", ranks=1, command=["false"])["id"]

    def rerun(query):
        answer = service.request("POST", f"/jobs/{failed}/rerun{query}", headers={"Idempotency-Key": "k"})
        assert answer.status_code == 201, answer.text
        return answer.json()["id"]

    with ThreadPoolExecutor(8) as pool:
        [whole], [partial] = (set(pool.map(rerun, [query] * 8)) for query in ["", "?only=failed"])
    assert ids(service, "rerun by key") == [failed, whole, partial]
