//! Settings, and what a command says when it cannot start.

use starling_tests::{Database, free_port, starling};

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let folder = tempfile::tempdir().unwrap();
    // Each names a database in a folder without a server, and the error says which was tried.
    let url = |name: &str| format!("postgres://ann@/{name}?host={}", folder.path().display());
    let file = folder.path().join("starling.toml");
    let toml =
        format!("database_url = {:?}\n[migrate]\ndatabase_url = {:?}", url("top"), url("section"));
    std::fs::write(&file, toml).unwrap();
    let tried = |command: starling_tests::Starling, name: &str| {
        let error = command.arg("--config").arg(&file).fails().stderr;
        assert!(error.contains(&format!("cannot connect to database \"{name}\"")), "{error}");
    };
    tried(starling(&["status"]), "top");
    tried(starling(&["migrate"]), "section");
    let with_variable = || starling(&["migrate"]).env("DATABASE_URL", url("plain"));
    tried(with_variable(), "plain");
    tried(with_variable().env("STARLING_DATABASE_URL", url("own")), "own");
    tried(with_variable().args(["--database-url", &url("flag")]), "flag");
}

#[test]
fn mistakes_are_named_and_passwords_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let with_file = |toml: &str, arguments: &[&str]| {
        let file = folder.path().join(fastrand::u64(..).to_string());
        std::fs::write(&file, toml).unwrap();
        starling(arguments).env("STARLING_CONFIG", file)
    };
    let closed = format!("127.0.0.1:{}", free_port());
    let url = format!("postgres://ann:hunter2@{closed}/posts");
    let publish = ["publish", "-", "--brokers", &closed];
    for (command, cause) in [
        (starling(&["status"]), "set DATABASE_URL"),
        (starling(&["status", "--database-url", &url]), "as ann"),
        (starling(&["migrate", "--database-url", &url]), "PostgreSQL is running"),
        (starling(&["status", "--database-url", "ann:hunter2@db"]), "should look like"),
        (with_file("\ndatabase_url = \"hunter2", &["status"]), "line 2"),
        (with_file("[ingest]\nbroker = 'hunter2'", &["status"]), "`ingest.broker`"),
        (with_file("[kafka_option]\nsasl.pasword = 'hunter2'", &publish), "sasl.pasword"),
        (starling(&["publish", "-"]), "--brokers"),
    ] {
        let error = command.fails().stderr;
        assert!(error.contains(cause) && !error.contains("hunter2"), "{cause}: {error}");
    }
    let help =
        with_file("x_token = 'hunter2'", &["harvest", "x", "--help"]).env("DATABASE_URL", url);
    assert!(!help.succeeds().stdout.contains("hunter2"));
}

#[test]
fn a_database_must_be_migrated_first() {
    let database = Database::empty();
    let error = database.starling(&["import", "-"]).fails().stderr;
    assert!(error.contains("run `starling migrate`"), "{error}");
    let at_once = [(); 2].map(|()| database.starling(&["migrate"]).spawn());
    assert!(at_once.into_iter().all(|running| running.wait().status.success()));
    database.starling(&["status"]).succeeds();
}
