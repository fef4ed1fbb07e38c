//! Creates and upgrades the extension and the `social` schema, and checks them at start-up.

use anyhow::{Context, bail, ensure};
use sqlx::migrate::Migrator;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection};
use tokio_postgres::Client;

use crate::database::{Database, Patience};
use crate::{reenrich, regions};

static MIGRATOR: Migrator = sqlx::migrate!("../migrations");

const VERSION: &str = env!("CARGO_PKG_VERSION");
const INSTALLED: &str = "SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'starling'";

/// Brings the database up to this program's version, which it returns. Safe to repeat.
pub async fn migrate(url: &str) -> anyhow::Result<&'static str> {
    let database = Database::new(url)?;
    let options = database.sqlx_options().clone().disable_statement_logging();
    let mut connection = options.connect().await.with_context(|| database.cannot_connect())?;
    // Two first runs at once would both try to create the extension.
    connection
        .execute(
            "SET client_min_messages = warning;
             SELECT pg_advisory_lock(hashtext('starling migrate'))",
        )
        .await?;
    install_extension(&mut connection).await?;
    // With `social` first, sqlx keeps its ledger there, apart from any that the user has.
    connection
        .execute(
            "DO $$ BEGIN
               IF to_regnamespace('social') IS NULL THEN CREATE SCHEMA social; END IF;
             END $$;
             SELECT set_config('search_path', 'social, ' || extnamespace::regnamespace, false)
             FROM pg_extension WHERE extname = 'postgis'",
        )
        .await
        .context("cannot create the schema social")?;
    MIGRATOR.run_direct(&mut connection).await.context("cannot migrate the schema social")?;
    add_countries(&mut database.connect().await?).await?;
    connection.close().await?;
    Ok(VERSION)
}

async fn add_countries(client: &mut Client) -> anyhow::Result<()> {
    let may_load = "SELECT has_table_privilege('starling.regions', 'INSERT')";
    if client.query_typed_one(may_load, &[]).await?.get(0) {
        regions::load_countries(client).await.context("cannot load the countries")?;
    } else {
        tracing::warn!("only the database's owner may load region layers, such as the countries");
    }
    // With no posts yet this completes the pass, which would otherwise read the first import again.
    reenrich::step(client, reenrich::Job::Regions, false).await?;
    Ok(())
}

async fn install_extension(connection: &mut PgConnection) -> anyhow::Result<()> {
    let installed: Option<String> =
        sqlx::query_scalar(INSTALLED).fetch_optional(&mut *connection).await?;
    if installed.as_deref() == Some(VERSION) {
        return Ok(());
    }
    let (postgis, starling): (bool, bool) = sqlx::query_as(
        "SELECT bool_or(name = 'postgis'), bool_or(name = 'starling' AND version = $1)
         FROM pg_available_extension_versions",
    )
    .bind(VERSION)
    .fetch_one(&mut *connection)
    .await?;
    ensure!(
        postgis,
        "the database server has no PostGIS: install it there (on Debian, postgresql-NN-postgis-3)"
    );
    ensure!(
        starling,
        "the database server has no starling extension {VERSION}: run `make install` there"
    );
    let statement = match installed {
        None => format!("CREATE EXTENSION starling VERSION '{VERSION}' CASCADE"),
        Some(_) => format!("ALTER EXTENSION starling UPDATE TO '{VERSION}'"),
    };
    connection.execute(statement.as_str()).await.with_context(|| {
        format!("cannot set up the extension: have a superuser run `{statement}`, then try again")
    })?;
    Ok(())
}

/// Connects to a database that passes `check`.
pub async fn connect(database: &Database) -> anyhow::Result<Client> {
    let client = database.connect().await?;
    check(&client).await?;
    Ok(client)
}

/// As `connect`, but waits for a server that is away, as a worker must.
pub async fn connect_patiently(database: &Database) -> anyhow::Result<Client> {
    let mut patience = Patience::default();
    loop {
        match connect(database).await {
            Ok(client) => return Ok(client),
            Err(error) => patience.wait_out(error).await?,
        }
    }
}

/// Fails, saying what to do, unless the database is at this program's version.
pub async fn check(client: &Client) -> anyhow::Result<()> {
    let query = format!("SELECT ({INSTALLED}), to_regclass('social._sqlx_migrations') IS NOT NULL");
    let row = client.query_typed_one(&query, &[]).await?;
    let (Some(version), true) = (row.get::<_, Option<&str>>(0), row.get(1)) else {
        bail!("this database is not set up for starling: run `starling migrate`");
    };
    let applied: Vec<i64> = client
        .query_typed_one("SELECT array(SELECT version FROM social._sqlx_migrations)", &[])
        .await?
        .get(0);
    ensure!(
        applied.iter().all(|&version| MIGRATOR.version_exists(version)),
        "a newer starling has migrated this database: upgrade this program"
    );
    ensure!(
        version == VERSION && applied.len() == MIGRATOR.iter().count(),
        "this database (extension {version}) does not match starling {VERSION}: \
         run `starling migrate`"
    );
    Ok(())
}
