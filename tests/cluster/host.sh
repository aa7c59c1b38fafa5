#!/usr/bin/env bash
# The first process of a lab host: a name, disks of its own, and an ssh server. It starts in the project's folder.
set -euo pipefail
[ $$ = 1 ]

hostname "$1"
for folder in /tmp /dev/shm /run/lab/head; do mount -t tmpfs "$1" $folder; done
# The programs are installed on every host, even if the project is under /tmp.
mkdir -p "$PWD"
mount --no-canonicalize --bind . "$PWD"
cd /
env -i /usr/sbin/dropbear -F -E -s -r /run/lab/host_key -p "$2:22" -P /tmp/dropbear.pid &
wait
