"""The lab: a head node, two hosts that it reaches by ssh, and the MPI builds to try on them."""

import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil
from harness import BIN, ROOT, alive, until

LAB = Path("/run/lab")
SHARED = LAB / "shared"
HEAD = "10.77.0.1"
OTHERS = ROOT / "target" / "cluster"


def sh(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done
    return done.stdout


@dataclass
class Build:
    name: str
    library: str
    worker: Path
    mpiexec: str
    mpicc: str
    # Those that work across hosts.
    ways: tuple

    def hostfile(self, **slots):
        form = "{}:{}\n" if self.name == "mpich" else "{} slots={}\n"
        path = LAB / "-".join([self.name, *(f"{host}x{count}" for host, count in slots.items())])
        path.write_text("".join(form.format(*entry) for entry in slots.items()))
        return str(path)

    def launcher(self, kind, **keys):
        return {"kind": kind, "command": [self.mpiexec], "worker": str(self.worker)} | keys

    def compile(self, source):
        program = SHARED / f"{source.stem}-{self.name}"
        sh(self.mpicc, "-g", source, "-o", program, env=os.environ | {"OMPI_CC": "gcc"})
        return str(program)


def other(name, library, tools, ways):
    worker = OTHERS / name / "debug" / "gatherboard-worker"
    return Build(name, library, worker, tools.format("mpiexec"), tools.format("mpicc"), ways)


BOTH = ("spawn", "together")
OPENMPI4 = Build("openmpi4", "Open MPI v4.", BIN / "gatherboard-worker", "mpiexec", "mpicc", BOTH)
MPICH = other("mpich", "MPICH", "/usr/bin/{}.mpich", ("together",))
# Its daemon, prted, often crashes in a spawn across hosts.
OPENMPI5 = other("openmpi5", "Open MPI v5.", f"{OTHERS}/openmpi5-prefix/bin/{{}}", ("together",))
CHOSEN = os.environ.get("GATHERBOARD_TEST_BUILDS", "").split(",")
BUILDS = [build for build in (OPENMPI4, MPICH, OPENMPI5) if build.name in CHOSEN]
WAYS = [(build, way) for build in BUILDS for way in build.ways]


def make_keys():
    keys = LAB / "home" / ".ssh"
    keys.mkdir(mode=0o700)
    sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "id_ed25519")
    (keys / "authorized_keys").write_text((keys / "id_ed25519.pub").read_text())
    said = sh("dropbearkey", "-t", "ed25519", "-f", LAB / "host_key")
    [public] = [line for line in said.splitlines() if line.startswith("ssh-ed25519")]
    (keys / "known_hosts").write_text(f"node1,node2 {public}\n")


def listens(host, port):
    try:
        socket.create_connection((host, port), 1).close()
    except OSError:
        return False
    return True


class Host:
    """Namespaces for its network, name, mounts and processes, on the head node's bridge."""

    def __init__(self, name):
        self.name, self.address = name, socket.gethostbyname(name)
        sh("ip", "netns", "add", name)
        sh("ip", "link", "add", name, "master", "eth0", "type", "veth", "peer", "eth0", "netns", name)
        sh("ip", "-n", name, "address", "add", f"{self.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            sh("ip", "-n", name, "link", "set", device, "up")
        self.unshare = None
        self.mend()

    def mend(self):
        """Plugs the host in, and boots it if it is off."""
        sh("ip", "link", "set", self.name, "master", "eth0", "up")
        if self.unshare is None:
            spaces = ["--uts", "--mount", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"]
            boot = ["bash", Path(__file__).with_name("host.sh"), self.name, self.address]
            with (LAB / f"{self.name}.log").open("a") as log:
                command = ["ip", "netns", "exec", self.name, "unshare", *spaces, *boot]
                self.unshare = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, stderr=log)
        until(lambda: listens(self.address, 22))
        [self.init] = psutil.Process(self.unshare.pid).children()

    def cut(self):
        """Takes it off the bridge. Neither end sees a link go down: packets just vanish."""
        sh("ip", "link", "set", self.name, "nomaster")

    def power_off(self):
        self.cut()
        self.init.kill()
        self.unshare.wait()
        self.unshare = None

    def inside(self, *words):
        return ["nsenter", "-t", str(self.init.pid), "-n", "-u", "-m", "-i", "-p", *map(str, words)]

    def processes(self):
        """All that runs on it but its servers."""
        found = []
        for process in self.init.children(recursive=True):
            try:
                if alive(process) and process.name() not in ("dropbear", "slurmd"):
                    found.append(process)
            except psutil.NoSuchProcess:
                pass
        return found

    def is_clean(self):
        scratch = Path(f"/proc/{self.init.pid}/root/tmp")
        return not self.processes() and not list(scratch.glob("gatherboard-??????"))
