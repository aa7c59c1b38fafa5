#!/usr/bin/env bash
# A Gatherboard job. Its node may share no disk with the service, so what the launcher said of a
# failure goes back in the job's comment, with tabs for line ends.

# `module` is a shell function, which a site's profile defines for login shells only.
with_profile() {
  unset -f module ml
  local path=$PATH
  { . /etc/profile; } >/dev/null 2>&1 </dev/null || true
  PATH=$path:$PATH
  "$@" || return
}
if ! type module >/dev/null 2>&1; then
  module() { with_profile module "$@"; }
  ml() { with_profile ml "$@"; }
fi

launch() {
  set -e
@LAUNCH@
}
said=$(
  launch 2>&1 | { head -c 32768; cat >/dev/null; }
  exit "${PIPESTATUS[0]}"
)
status=$?
if [ "$status" != 0 ]; then
  start=$(grep -av '^[-= ]*$' <<<"$said" | head -c 650)
  cause=$(grep -aF -m1 '@MARK@failed' <<<"$said" | head -c 350)
  comment=$(printf '%s\n' "@COMMENT@$status" "$start" "$cause" | tr '\t\n' ' \t')
  scontrol update JobId="$SLURM_JOB_ID" Comment="$comment"
fi
exit "$status"
