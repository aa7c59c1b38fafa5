//! Checks at the start that a database will do, and keeps the pool on connections that can write.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, FromRow, PgConnection, PgPool, Row};

use crate::postgres::{Endpoint, Server};

/// Under PgBouncer's default of 20, beyond which a client waits until another disconnects.
const MAX_CONNECTIONS: i32 = 18;
/// One listens for changes, one stores results, and one answers requests.
const MIN_CONNECTIONS: i32 = 3;
const SECOND_CONNECTION_TIMEOUT: Duration = Duration::from_secs(20);
const FAILOVER_CHECK: Duration = Duration::from_secs(2);

/// What is acknowledged must be on disk, whatever the server's default. The queue counts on
/// seeing what was committed while it waited for a lock.
const SESSION: &str = "SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local'), false)";

/// Writes to the log and commits in the usual way, which waits until the log is on disk up to here.
pub(super) const FLUSH_LOG: &str = "SELECT pg_logical_emit_message(true, 'gatherboard', '')::text";

const FACTS: &str = "SELECT current_user::text AS role, quote_ident(current_user) AS quoted_role,
        quote_ident(datname) AS database, quote_ident(coalesce(current_schema(), 'public')) AS schema,
        current_setting('server_encoding') AS encoding,
        current_setting('transaction_read_only')::bool AS is_read_only,
        current_setting('fsync')::bool AS has_fsync,
        coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create,
        to_regclass('_sqlx_migrations') IS NOT NULL AS has_tables,
        (SELECT min(relowner::regrole::text) FROM pg_class, unnest(array['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS needed
         WHERE oid = to_regclass('jobs') AND NOT has_table_privilege(oid, needed)) AS other_owner,
        least(
            current_setting('max_connections')::int
                - CASE WHEN rolsuper THEN 0 ELSE current_setting('superuser_reserved_connections')::int END,
            CASE WHEN NOT rolsuper AND rolconnlimit >= 0 THEN rolconnlimit END,
            CASE WHEN NOT rolsuper AND datconnlimit >= 0 THEN datconnlimit END) AS connections
    FROM pg_database, pg_roles WHERE datname = current_database() AND rolname = session_user";

#[derive(FromRow)]
struct Facts {
    role: String,
    quoted_role: String,
    database: String,
    schema: String,
    encoding: String,
    is_read_only: bool,
    has_fsync: bool,
    may_create: bool,
    has_tables: bool,
    /// The owner of the tables, if our role may not use them.
    other_owner: Option<String>,
    connections: i32,
}

/// A database that the service can use.
pub struct Checked<'a> {
    pub endpoint: &'a Endpoint,
    pub warnings: Vec<String>,
    /// Whether a service has used it before.
    pub has_tables: bool,
    pub(super) connection: PgConnection,
    max_connections: u32,
}

/// Connects to the host that takes writes, or else to the first that answers.
pub async fn connect(server: &Server) -> Result<(PgConnection, &Endpoint)> {
    let judge = |mut connection| async {
        let writes = is_writable(&mut connection).await.unwrap_or(false);
        (connection, writes)
    };
    server.connect(judge).await
}

/// Uses no prepared statement, which a pooler in transaction mode would fail with a riddle.
pub async fn check(server: &Server) -> Result<Checked<'_>> {
    let (mut connection, endpoint) = connect(server).await?;
    let facts = sqlx::raw_sql(FACTS).fetch_one(&mut connection).await;
    let facts = Facts::from_row(&facts.context("cannot read the database's settings")?)?;
    let warnings = facts.judge()?;
    check_sessions(&mut connection, &endpoint.options).await?;
    let flushed = sqlx::raw_sql(FLUSH_LOG).execute(&mut connection).await;
    flushed.with_context(|| {
        format!(
            "results could not be flushed to disk. As a superuser, run: GRANT EXECUTE ON FUNCTION \
             pg_logical_emit_message(boolean, text, text) TO {}",
            facts.quoted_role
        )
    })?;
    Ok(Checked {
        endpoint,
        warnings,
        has_tables: facts.has_tables,
        connection,
        max_connections: facts.connections.min(MAX_CONNECTIONS).cast_unsigned(),
    })
}

impl Facts {
    /// Gives the warnings, or the reason why the service cannot start.
    fn judge(&self) -> Result<Vec<String>> {
        let Self {
            role,
            quoted_role,
            database,
            schema,
            encoding,
            connections,
            ..
        } = self;
        let mut warnings = Vec::new();
        ensure!(
            !self.is_read_only,
            "the database {database} is read-only: it is a standby, or default_transaction_read_only is on. Name the primary server"
        );
        // SQL_ASCII stores any bytes as they are.
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            let fault = format!(
                "the database {database} is in {encoding}, so a job fails on any text outside that. Make one with \
                 `createdb --encoding=UTF8 --locale=C --template=template0`"
            );
            ensure!(self.has_tables, fault);
            warnings.push(format!(
                "{fault}, and move to it with `gatherboard backup` and `restore`"
            ));
        }
        ensure!(
            self.may_create,
            "the role {role} may not create tables in the database {database}. As its owner, run: \
             GRANT USAGE, CREATE ON SCHEMA {schema} TO {quoted_role}"
        );
        if let Some(owner) = &self.other_owner {
            bail!(
                "the tables in the database {database} belong to {owner}, and the role {role} may not use them. \
                 Connect as {owner}, or run: GRANT {owner} TO {quoted_role}"
            );
        }
        if *connections < MAX_CONNECTIONS {
            let fault = format!(
                "Postgres's connection limit for the role {role} is {connections}, and the service needs {MIN_CONNECTIONS} \
                 and uses up to {MAX_CONNECTIONS}. Raise max_connections, or the CONNECTION LIMIT of the role or the database"
            );
            ensure!(*connections >= MIN_CONNECTIONS, fault);
            warnings.push(fault);
        }
        if !self.has_fsync {
            warnings.push(
                "Postgres has fsync off, so a power cut can lose or damage stored results".into(),
            );
        }
        Ok(warnings)
    }
}

/// Fails unless each of two connections keeps a server process of its own.
async fn check_sessions(first: &mut PgConnection, options: &PgConnectOptions) -> Result<()> {
    async fn process(connection: &mut PgConnection) -> sqlx::Result<i32> {
        let row = sqlx::raw_sql("SELECT pg_backend_pid()")
            .fetch_one(connection)
            .await?;
        row.try_get(0)
    }
    let ask_in_turn = async {
        let mut second = options.connect().await?;
        let mut seen = Vec::new();
        for _ in 0..3 {
            seen.push((process(first).await?, process(&mut second).await?));
        }
        second.close().await?;
        anyhow::Ok(seen)
    };
    let seen = tokio::time::timeout(SECOND_CONNECTION_TIMEOUT, ask_in_turn).await;
    let seen = seen.ok().with_context(|| {
        format!("a second connection to Postgres gets no answer. Give a pooler's pool a size of {MAX_CONNECTIONS} or more")
    })?;
    let seen = seen.context("cannot open a second connection to Postgres")?;
    ensure!(
        seen.iter().all(|pair| *pair == seen[0] && pair.0 != pair.1),
        "the database URL leads to a pooler in transaction mode, which loses LISTEN, locks and prepared statements. \
         Set PgBouncer's pool_mode = session for this database, or give Postgres's own port"
    );
    Ok(())
}

async fn is_writable(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let row = sqlx::raw_sql("SHOW transaction_read_only")
        .fetch_one(connection)
        .await?;
    Ok(row.try_get::<&str, _>(0)? == "off")
}

impl Checked<'_> {
    pub(super) async fn into_pool(self, server: &Server) -> Result<PgPool> {
        self.connection.close().await?;
        let pool = PgPoolOptions::new()
            .max_connections(self.max_connections)
            .acquire_timeout(Duration::from_secs(10))
            .after_connect(|connection, _| {
                Box::pin(async move { sqlx::raw_sql(SESSION).execute(connection).await.map(drop) })
            })
            // In place of a ping. A session that began read-only stays so, and must be replaced.
            .test_before_acquire(false)
            .before_acquire(|connection, _| Box::pin(is_writable(connection)))
            .connect_lazy_with(self.endpoint.options.clone());
        if server.has_alternatives() {
            tokio::spawn(follow_failover(pool.clone(), server.clone()));
        }
        Ok(pool)
    }
}

/// Chooses among the URL's hosts again whenever the pool's own is gone or takes no writes.
async fn follow_failover(pool: PgPool, server: Server) {
    loop {
        tokio::time::sleep(FAILOVER_CHECK).await;
        let writes = async { is_writable(&mut *pool.acquire().await?).await };
        if !matches!(
            tokio::time::timeout(FAILOVER_CHECK, writes).await,
            Ok(Ok(true))
        ) && let Ok((connection, endpoint)) = connect(&server).await
        {
            let _ = connection.close().await;
            pool.set_connect_options(endpoint.options.clone());
        }
    }
}
