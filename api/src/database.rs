//! Read-only connections, and queries that stop when nobody waits for them.

use std::time::Duration;

use anyhow::{Context, anyhow};
use prometheus_client::metrics::counter::Counter;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgPoolOptions};
use sqlx::query::QueryScalar;
use sqlx::{ConnectOptions, Connection, Executor, PgPool, Postgres};
use tokio::sync::oneshot;

const READER_ROLE: &str = "starling_reader";
const MAX_EXPORTS: u32 = 4;

/// An abandoned query may finish in this time, which saves its connection's warm caches. A map
/// abandons a request at every pan.
const GRACE: Duration = Duration::from_millis(100);

/// A connection in steady use is not pinged first, so that a request is one round trip.
const PING_AFTER: Duration = Duration::from_millis(500);

/// PostGIS may be in any schema.
const FIND_POSTGIS: &str =
    "SELECT set_config('search_path', extnamespace::regnamespace::text, false)
    FROM pg_extension WHERE extname = 'postgis'";

/// Fails unless the role can reach the table and the extension's functions.
const PROBE: &str = "SELECT starling.count_matches('social.posts', during => 'empty')";

/// A statement that returns one text value.
pub type Statement = QueryScalar<'static, Postgres, String, PgArguments>;

#[derive(Clone)]
pub struct Database {
    queries: PgPool,
    /// Exports are long: they have no timeout, and must not starve the queries.
    exports: PgPool,
    /// As the URL's own user, since the reader role cannot see mail.
    mail: PgPool,
    pub cancelled: Counter,
}

impl Database {
    pub async fn connect(url: &str, connections: u32, timeout: Duration) -> anyhow::Result<Self> {
        let options: PgConnectOptions = url.parse().context("the database URL is not valid")?;
        let options =
            options.application_name("starling api").disable_statement_logging().options([
                ("role", READER_ROLE),
                ("default_transaction_read_only", "on"),
                // With this, closing a connection stops its query.
                ("client_connection_check_interval", "100"),
                ("jit", "off"),
            ]);
        probe(&options).await.map_err(advise)?;
        let with_timeout = |timeout: Duration| {
            options.clone().options([("statement_timeout", timeout.as_millis())])
        };
        Ok(Self {
            queries: pool_options(connections, Duration::from_secs(10))
                .idle_timeout(None)
                .connect_lazy_with(with_timeout(timeout)),
            exports: pool_options(MAX_EXPORTS, Duration::from_secs(3))
                .connect_lazy_with(with_timeout(Duration::ZERO)),
            mail: pool_options(2, Duration::from_secs(10))
                .connect_lazy_with(with_timeout(timeout).options([("role", "none")])),
            cancelled: Counter::default(),
        })
    }

    /// Runs a statement. Dropping the future cancels it.
    pub async fn fetch(&self, statement: Statement) -> sqlx::Result<String> {
        self.fetch_from(&self.queries, statement).await
    }

    pub async fn fetch_mail(&self, statement: Statement) -> sqlx::Result<String> {
        self.fetch_from(&self.mail, statement).await
    }

    async fn fetch_from(&self, pool: &PgPool, statement: Statement) -> sqlx::Result<String> {
        let mut connection = pool.acquire().await?;
        let (mut sender, receiver) = oneshot::channel();
        let database = self.clone();
        tokio::spawn(async move {
            let abandoned = async {
                sender.closed().await;
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                result = statement.fetch_one(&mut *connection) => drop(sender.send(result)),
                () = abandoned => database.cancel(connection),
            }
        });
        receiver.await.map_err(|_| sqlx::Error::WorkerCrashed)?
    }

    pub async fn export_connection(&self) -> sqlx::Result<PoolConnection<Postgres>> {
        self.exports.acquire().await
    }

    /// Stops whatever the connection is running, by closing it.
    pub fn cancel(&self, connection: PoolConnection<Postgres>) {
        drop(connection.detach());
        self.cancelled.inc();
    }

    pub fn open_connections(&self) -> u32 {
        self.queries.size() + self.exports.size() + self.mail.size()
    }

    pub async fn close(&self) {
        tokio::join!(self.queries.close(), self.exports.close(), self.mail.close());
    }
}

fn pool_options(connections: u32, wait: Duration) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(wait)
        .max_lifetime(None)
        .test_before_acquire(false)
        .before_acquire(|connection, state| {
            Box::pin(
                async move { Ok(state.idle_for < PING_AFTER || connection.ping().await.is_ok()) },
            )
        })
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(FIND_POSTGIS).await.map(drop) })
        })
}

/// Connects outside the pools, which would hide the cause of a failure behind their retries.
async fn probe(options: &PgConnectOptions) -> sqlx::Result<()> {
    let mut connection = options.connect().await?;
    connection.execute(PROBE).await?;
    connection.close().await
}

fn advise(error: sqlx::Error) -> anyhow::Error {
    let code = error.as_database_error().and_then(|error| error.code());
    match code.as_deref() {
        Some("22023" | "3F000" | "42P01" | "42883") => {
            anyhow!("the database is not set up: run `starling migrate` ({error})")
        }
        Some("42501") => anyhow!(
            "cannot read as the role {READER_ROLE}: run `starling migrate`, and have an \
             administrator run `GRANT {READER_ROLE} TO` this user ({error})"
        ),
        _ => anyhow!("cannot connect to the database: {error}"),
    }
}
