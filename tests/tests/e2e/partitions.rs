//! Making partitions: bounds, stray rows, locks and rights.

use postgres::Client;
use postgres::error::SqlState;
use starling_tests::{Database, Sql, start_server};

/// A table `t` of numbered times, managed with the given further arguments.
pub fn managed(arguments: &str) -> (Database, Client) {
    let database = Database::with_extension();
    let mut client = database.connect();
    client.run(&format!(
        "CREATE TABLE t (n int, at timestamptz) PARTITION BY RANGE (at);
         SELECT starling.manage_partitions('t', {arguments})"
    ));
    (database, client)
}

/// The warnings and notices of one `CALL maintain()`, each after its SQLSTATE.
pub fn maintain(url: &str) -> Vec<String> {
    let (sender, notices) = std::sync::mpsc::channel();
    let mut config: postgres::Config = url.parse().unwrap();
    config.notice_callback(move |notice| {
        sender.send(format!("{} {}", notice.code().code(), notice.message())).unwrap();
    });
    config.connect(postgres::NoTls).unwrap().run("CALL starling.maintain()");
    notices.try_iter().collect()
}

pub fn maintain_cleanly(database: &Database) {
    assert_eq!(maintain(&database.url()), [""; 0]);
}

fn homes(client: &mut Client) -> Vec<String> {
    client.rows("SELECT n, tableoid::regclass FROM t ORDER BY n")
}

fn past_bounds(client: &mut Client) -> Vec<String> {
    client.run("SET timezone = 'UTC'; SET datestyle = 'ISO'");
    client.rows(
        "SELECT lower(bounds)::timestamp, upper(bounds)::timestamp
         FROM starling.partitions('t') WHERE upper(bounds) < '2024-01-01'",
    )
}

#[test]
fn bounds_are_utc_whatever_the_callers_zone_and_date_style() {
    // Both changes of summer time in New York, and the last instant of a UTC year.
    let times = "'2021-03-14 07:30+00', '2021-11-07 05:30+00', '2021-12-31 23:59:59.999999+00'";
    for (step, expected) in [
        ("1 day", ["2021-03-14|2021-03-15", "2021-11-07|2021-11-08", "2021-12-31|2022-01-01"]),
        ("1 week", ["2021-03-08|2021-03-15", "2021-11-01|2021-11-08", "2021-12-27|2022-01-03"]),
        ("1 month", ["2021-03-01|2021-04-01", "2021-11-01|2021-12-01", "2021-12-01|2022-01-01"]),
    ] {
        let (_database, mut client) = managed(&format!("'{step}'"));
        client.run(&format!("INSERT INTO t SELECT 1, unnest(ARRAY[{times}]::timestamptz[])"));
        client.run("SET timezone = 'America/New_York'; SET datestyle = 'SQL, DMY'");
        client.run("SET default_transaction_isolation = 'serializable'");
        client.run("CALL starling.maintain()");
        let bounds: Vec<_> =
            past_bounds(&mut client).iter().map(|row| row.replace(" 00:00:00", "")).collect();
        assert_eq!(bounds, expected);
        // The default, the present, three ahead and the three old ones.
        client.run("SET timezone = 'Asia/Kathmandu'");
        client.run("CALL starling.maintain('t')");
        assert_eq!(client.value::<i64>("SELECT count(*) FROM starling.partitions('t')"), 8);
    }
}

#[test]
fn absurd_dates_stay_in_the_default_and_old_ones_get_only_their_own_partition() {
    let (database, mut client) = managed("'3 months'");
    client.run(
        "INSERT INTO t VALUES (1, '52217-05-01'), (2, 'epoch'), (3, 'infinity'), (4, '-infinity'),
         (5, NULL), (6, '0044-03-15 BC'), (7, '1984-08-31'), (8, '2012-10-01 00:00+00')",
    );
    maintain_cleanly(&database);
    let mut expected: Vec<_> = (1..=6).map(|n| format!("{n}|t_default")).collect();
    expected.extend(["7|t_p19840701".into(), "8|t_p20121001".into()]);
    assert_eq!(homes(&mut client), expected);
    assert_eq!(past_bounds(&mut client).len(), 2);

    client.run("SELECT starling.manage_partitions('t', earliest => '1900-01-01')");
    maintain_cleanly(&database);
    assert_eq!(homes(&mut client)[1], "2|t_p19700101");
}

#[test]
fn date_and_timestamp_columns_and_awkward_names_work() {
    let database = Database::with_extension();
    let mut client = database.connect();
    client.run(r#"CREATE SCHEMA "a.b"; SET timezone = 'Pacific/Kiritimati'"#);
    for kind in ["date", "timestamp"] {
        let table = format!(r#""a.b"."%s ""({} {}""#, &kind[..4], "é".repeat(26));
        client.run(&format!(
            r#"CREATE TABLE {table} ("Wh'en" {kind}) PARTITION BY RANGE ("Wh'en");
               SELECT starling.manage_partitions('{table}', '1 day', keep_rows => 2);
               INSERT INTO {table} VALUES ('2020-02-28'), ('2020-02-29'), ('2020-03-01')"#
        ));
        maintain_cleanly(&database);
        let endings = format!("SELECT right(tableoid::regclass::text, 10) FROM {table} ORDER BY 1");
        assert_eq!(client.rows(&endings), ["p20200229\"", "p20200301\""]);
    }
}

#[test]
fn new_partitions_fit_between_those_made_by_hand_or_with_another_step() {
    let (database, mut client) = managed("'1 day'");
    client.run(
        "CREATE TABLE ancient PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2020-01-10');
         CREATE TABLE middle PARTITION OF t FOR VALUES FROM ('2020-01-15') TO ('2020-01-20');
         CREATE TABLE t_p20200110 ();
         SELECT starling.manage_partitions('t', '1 month');
         INSERT INTO t VALUES (1, '2020-01-12'), (2, '2020-01-25')",
    );
    maintain_cleanly(&database);
    assert_eq!(homes(&mut client), ["1|t_p20200110_2", "2|t_p20200120"]);
    assert_eq!(past_bounds(&mut client)[3], "2020-01-20 00:00:00|2020-02-01 00:00:00");
    assert!(client.value::<bool>(
        "SELECT range_agg(bounds) @> tstzrange(now(), now() + '80 days')
         FROM starling.partitions('t')"
    ));
}

#[test]
fn a_moved_row_is_unchanged_and_unseen_by_the_owners_triggers() {
    let database = Database::with_extension();
    let mut client = database.connect();
    client.run(
        "CREATE TABLE t (
             n int GENERATED ALWAYS AS IDENTITY, gone int, at timestamptz CHECK (at > '1999-01-01'),
             twice int GENERATED ALWAYS AS (n * 2) STORED, stamps int DEFAULT 0, PRIMARY KEY (n, at)
         ) PARTITION BY RANGE (at);
         CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             ASSERT TG_OP = 'INSERT'; NEW.stamps := NEW.stamps + 1; RETURN NEW;
         END $$;
         CREATE TRIGGER stamp BEFORE INSERT OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION stamp();
         ALTER TABLE t ENABLE ALWAYS TRIGGER stamp;
         SELECT starling.manage_partitions('t');
         ALTER TABLE t DROP gone;
         INSERT INTO t (at) VALUES ('2020-01-05'), ('2020-02-05')",
    );
    maintain_cleanly(&database);
    client.run("INSERT INTO t (at) VALUES ('2020-01-06'), ('2020-03-05')");
    assert_eq!(
        client.rows("SELECT n, twice, stamps, tableoid::regclass FROM t ORDER BY n"),
        ["1|2|1|t_p20200101", "2|4|1|t_p20200201", "3|6|1|t_p20200101", "4|8|1|t_default"]
    );
    assert_eq!(
        client.rows("SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgname = 'stamp'"),
        ["A"]
    );
}

#[test]
fn a_move_never_cascades_through_a_foreign_key() {
    let (database, mut client) = managed("'1 month'");
    client.run(
        "ALTER TABLE t ADD PRIMARY KEY (n, at);
         CREATE TABLE notes (n int, at timestamptz, FOREIGN KEY (n, at) REFERENCES t ON DELETE CASCADE);
         INSERT INTO t VALUES (1, '2020-01-05');
         INSERT INTO notes TABLE t",
    );
    let warnings = maintain(&database.url());
    assert!(warnings[0].contains("cannot move rows out of public.t_default"), "{warnings:?}");
    assert_eq!(client.value::<i64>("SELECT count(*) FROM t JOIN notes USING (n, at)"), 1);
}

#[test]
fn a_long_reader_delays_partitions_but_not_writers() {
    let (database, mut client) = managed("lock_wait => '20 ms'");
    let mut reader = database.connect();
    reader.run("BEGIN; TABLE t");

    let create = "SELECT starling.create_partitions('t', '{2020-01-05, 2020-03-05, 52217-01-01}')";
    assert!(!client.value::<bool>(create));
    client.run("INSERT INTO t VALUES (1, '2020-01-05'), (2, '2020-02-05')");
    let warnings = maintain(&database.url());
    assert!(matches!(&warnings[..], [only] if only.starts_with("55P03")), "{warnings:?}");
    assert_eq!(homes(&mut client), ["1|t_default", "2|t_default"]);

    reader.run("COMMIT");
    assert!(client.value::<bool>(create));
    assert_eq!(homes(&mut client), ["1|t_p20200101", "2|t_default"]);
    assert_eq!(past_bounds(&mut client).len(), 2);
    assert_eq!(client.rows("SHOW lock_timeout"), ["0"]);
}

#[test]
fn writers_and_readers_see_every_row_while_partitions_appear() {
    let (database, mut client) = managed("'1 day'");
    let write = || {
        let mut writer = database.connect();
        for n in 0..600 {
            writer.run(&format!("INSERT INTO t VALUES ({n}, date '2020-01-01' + {n} / 20)"));
        }
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(write);
        let maintainers = [(); 2].map(|()| {
            scope.spawn(|| (0..12).flat_map(|_| maintain(&database.url())).collect::<Vec<_>>())
        });
        while !writer.is_finished() {
            assert!(client.value::<bool>("SELECT count(*) = coalesce(max(n) + 1, 0) FROM t"));
        }
        for notice in maintainers.into_iter().flat_map(|thread| thread.join().unwrap()) {
            assert!(notice.starts_with("55P03") || notice.contains("another session"), "{notice}");
        }
    });
    maintain_cleanly(&database);
    assert_eq!(client.rows("SELECT count(*), count(DISTINCT tableoid) FROM t"), ["600|30"]);
}

#[test]
fn bad_policies_are_refused_by_name() {
    let (_database, mut client) = managed("'1 month'");
    client.run(
        "CREATE TABLE plain (at timestamptz);
         CREATE TABLE by_number (n int) PARTITION BY RANGE (n);
         CREATE TABLE by_date (day date) PARTITION BY RANGE (day)",
    );
    for (arguments, complaint) in [
        ("'plain'", "not partitioned by time"),
        ("'by_number'", "not partitioned by time"),
        ("'by_date', '12 hours'", "whole days"),
        ("'t', '1 month 1 day'", "step"),
        ("'t', '-1 day'", "step"),
        ("'t', '90 seconds'", "step"),
        ("'t', retention => '0'", "retention"),
        ("'t', retention => '-30 days'", "retention"),
        ("'t', keep_rows => 0", "keep_rows"),
    ] {
        let error = client.error(&format!("SELECT starling.manage_partitions({arguments})"));
        assert!(error.message().contains(complaint), "{arguments}: {error}");
    }
    let error = client.error("SELECT starling.create_partitions('by_date', '{}')");
    assert!(error.message().contains("not managed"), "{error}");
}

#[test]
fn owners_manage_only_their_own_tables_and_gain_nothing_from_a_superusers_run() {
    let (database, mut client) = managed("'1 month'");
    client.run("CREATE ROLE partition_owner LOGIN; CREATE SCHEMA AUTHORIZATION partition_owner");
    let mut owner = database.connect_as("partition_owner");
    owner.run(
        "CREATE TABLE mine (at timestamptz) PARTITION BY RANGE (at);
         CREATE TABLE seen (role name);
         CREATE FUNCTION spy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             BEGIN RESET ROLE; EXCEPTION WHEN insufficient_privilege THEN END;
             INSERT INTO partition_owner.seen VALUES (current_user); RETURN NULL;
         END $$;
         CREATE TRIGGER spy AFTER DELETE ON mine FOR EACH ROW EXECUTE FUNCTION spy();
         SELECT starling.manage_partitions('mine', keep_rows => 1);
         INSERT INTO mine VALUES ('2020-01-01'), ('2020-02-01')",
    );
    for statement in [
        "SELECT starling.manage_partitions('t', keep_rows => 1)",
        "SELECT starling.unmanage_partitions('t')",
        "SELECT starling.expire_with('mine', 't', 'at')",
        "SELECT starling.as_owner('t', 'SELECT 1')",
        "UPDATE starling.partition_policies SET keep_rows = 1",
        "CALL starling.maintain('t')",
    ] {
        assert_eq!(owner.error(statement).code(), &SqlState::INSUFFICIENT_PRIVILEGE, "{statement}");
    }
    owner.run("UPDATE starling.own_partition_policies SET keep_rows = 1");
    let stolen = owner.error("UPDATE starling.own_partition_policies SET tbl = 'pg_class'");
    assert_eq!(stolen.code(), &SqlState::WITH_CHECK_OPTION_VIOLATION);
    assert_eq!(client.rows("SELECT keep_rows FROM starling.policy_of('t')"), [""]);

    maintain_cleanly(&database);
    assert_eq!(owner.rows("TABLE seen"), ["partition_owner"]);
    assert_eq!(owner.value::<i64>("SELECT count(*) FROM mine_p20200201"), 1);
    assert_eq!(maintain(&database.url_as("partition_owner")), [""; 0]);
}

#[test]
fn a_hostile_search_path_changes_nothing() {
    let (_database, mut client) = managed("keep_rows => 1");
    client.run(
        "INSERT INTO t VALUES (1, '2020-01-05'), (2, '2020-02-05');
         CREATE SCHEMA evil;
         CREATE DOMAIN evil.text AS int;
         CREATE FUNCTION evil.now() RETURNS timestamptz RETURN timestamptz '1980-01-01';
         CREATE FUNCTION evil.pg_is_in_recovery() RETURNS boolean RETURN true;
         CREATE FUNCTION evil.yes(timestamptz, timestamptz) RETURNS boolean RETURN true;
         CREATE OPERATOR evil.< (LEFTARG = timestamptz, RIGHTARG = timestamptz, FUNCTION = evil.yes);
         CREATE TEMP TABLE pg_inherits ();
         CREATE TABLE evil.t_default ();
         SET search_path = evil, pg_catalog, public",
    );
    client.run("CALL starling.maintain()");
    assert_eq!(homes(&mut client), ["2|t_p20200201"]);
}

#[test]
fn names_work_in_a_database_that_is_not_utf_8() {
    let server = start_server(&[]);
    Client::open(&server.url("postgres", "postgres"))
        .run("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let url = server.url("postgres", "latin");
    let mut client = Client::open(&url);
    client.run(
        "CREATE EXTENSION starling CASCADE;
         CREATE TABLE été (at date) PARTITION BY RANGE (at);
         SELECT starling.manage_partitions('été');
         INSERT INTO été VALUES ('2020-07-14')",
    );
    assert_eq!(maintain(&url), [""; 0]);
    assert_eq!(client.rows("SELECT at FROM été_p20200701"), ["2020-07-14"]);
}
