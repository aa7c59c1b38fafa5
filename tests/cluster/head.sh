#!/usr/bin/env bash
# The first process of the lab's head node. It hides the real system's settings, then runs its arguments.
set -euo pipefail
if [ $$ != 1 ]; then
  echo "This must start in namespaces of its own. Run make test-cluster." >&2
  exit 1
fi

hostname head
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 lab /run
# Every host sees /run/lab, except for `head`.
mkdir -p /run/lab/{head,home,shared}
printf '127.0.0.1 localhost\n10.77.0.1 head\n10.77.0.11 node1\n10.77.0.12 node2\n' >/run/lab/hosts
sed 's|^root:.*|root:x:0:0:root:/run/lab/home:/bin/sh|' /etc/passwd >/run/lab/passwd
mount --bind /run/lab/hosts /etc/hosts
mount --bind /run/lab/passwd /etc/passwd

ip link set lo up
ip link add eth0 address 02:77:00:00:00:01 type bridge
ip address add 10.77.0.1/24 dev eth0
ip link set eth0 up

# The shell stays, to reap orphans.
HOME=/run/lab/home TMPDIR=/run/lab/head PATH=$PATH:/usr/sbin "$@" &
wait $!
