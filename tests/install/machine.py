"""A throwaway copy of this machine, in namespaces: what is installed or started there ends with it."""

import subprocess

from harness import ROOT, until

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# Its own /run keeps the package's scripts away from this machine's systemd.
SET_UP = """
scratch=$1 checkout=$2; shift 2
mount -t tmpfs none "$scratch"
mkdir "$scratch/given"
cp -r "$@" "$scratch/given"
for folder in etc usr var; do
    mkdir "$scratch/$folder" "$scratch/$folder.work"
    mount -t overlay none -o "lowerdir=/$folder,upperdir=$scratch/$folder,workdir=$scratch/$folder.work" /$folder
done
# Only in the overlay: what root's own service or an installed package keeps there.
rm -rf /var/lib/gatherboard
cp -r "$scratch/given" /var/given
chmod -R a+rX /var/given
for folder in "$checkout" /root /home /run /tmp /dev/shm; do
    [ ! -d "$folder" ] || mount -t tmpfs none "$folder"
done
ip link set lo up
useradd --create-home newcomer
echo ready
exec bash -c 'while read -r _; do :; done'
"""


class Machine:
    """It has only loopback and no checkout. The files in `given` are in /var/given."""

    def __init__(self, scratch, *given):
        command = ["unshare", "--mount", "--net", "--ipc", "--pid", "--kill-child", "--mount-proc"]
        command += ["sh", "-ec", SET_UP, "sh", scratch, ROOT, *given]
        self.holder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/", env={"PATH": PATH}, text=True
        )
        assert self.holder.stdout.readline() == "ready\n"

    def close(self):
        """Once its first process ends, the kernel ends the rest."""
        self.holder.communicate(timeout=60)

    def start(self, script, user="root", **options):
        spaces = {"mount": "mnt", "net": "net", "ipc": "ipc", "pid": "pid_for_children"}
        command = [
            "nsenter",
            *(f"--{kind}=/proc/{self.holder.pid}/ns/{name}" for kind, name in spaces.items()),
        ]
        command += ["setpriv", "--reuid", user, "--regid", user, "--init-groups", "--reset-env"]
        command += ["bash", "-ec", f"cd; {script}"]
        return subprocess.Popen(command, env={"PATH": PATH}, stdin=subprocess.DEVNULL, text=True, **options)

    def run(self, script, user="root", code=0):
        process = self.start(script, user, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=300)
        assert process.returncode == code, output + errors
        return output

    def serve(self, command, user, data_dir):
        """Returns a function that stops the service."""
        process = self.start(f"echo $$ >service.pid; exec {command}", user)
        is_ready = f"test -e {data_dir}/access.json"
        until(
            lambda: process.poll() is not None or self.start(f"sleep 0.3; {is_ready}", user).wait() == 0, 120
        )
        assert process.poll() is None

        def stop():
            self.run('kill "$(cat service.pid)"', user)
            assert process.wait(60) == 0

        return stop
