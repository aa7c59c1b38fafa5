#!/usr/bin/env bash
# Rewrites .sqlx/, by which the compiler checks the store's queries. Run it after changing a query or adding a migration.
set -euo pipefail
cd "$(dirname "$0")/.."

# Debian's pg_virtualenv runs a command beside a throwaway Postgres, and names that in the PG* variables.
[ "${1:-}" = --inside ] || exec pg_virtualenv -t scripts/describe-queries.sh --inside

for migration in migrations/*.sql; do
  psql -Xq -v ON_ERROR_STOP=1 -f "$migration"
done
described=$(mktemp -d)
trap 'rm -rf "$described"' EXIT
SQLX_OFFLINE=false SQLX_OFFLINE_DIR=$described DATABASE_URL=postgres:///$PGDATABASE cargo build --workspace
rm -rf .sqlx
mkdir .sqlx
mv "$described"/query-*.json .sqlx/
