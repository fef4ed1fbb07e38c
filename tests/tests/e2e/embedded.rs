//! The private PostgreSQL server.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use postgres::error::SqlState;
use postgres::{Client, NoTls};
use starling_embedded::{Options, Server, tuned_settings};
use starling_tests::{Sql, free_port, server_options, start_server, wait_until};

#[test]
fn data_in_a_closed_folder_outlives_the_server_which_only_its_owner_can_reach() {
    let parent = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&parent, PermissionsExt::from_mode(0o700)).unwrap();
    let port = free_port();
    let mut options = server_options(&[]);
    options.settings.extend(tuned_settings(1 << 30));
    let options =
        Options { folder: Some(parent.path().join("my data")), port: Some(port), ..options };

    let server = Server::start(&options).unwrap();
    let mut client = Client::open(&server.tcp_url("postgres").unwrap());
    client.run("CREATE EXTENSION starling CASCADE; CREATE TABLE kept AS SELECT 7 AS n");
    assert_eq!(client.rows("SHOW shared_buffers"), ["256MB"]);

    let guessed = format!("postgresql://postgres:postgres@127.0.0.1:{port}/postgres");
    let refusal = Client::connect(&guessed, NoTls).err().unwrap();
    assert_eq!(refusal.code(), Some(&SqlState::INVALID_PASSWORD));
    let socket_folder: String = client.value("SHOW unix_socket_directories");
    let socket_folder = Path::new(&socket_folder);
    assert_eq!(socket_folder.metadata().unwrap().permissions().mode() & 0o077, 0);

    let second = Server::start(&options).err().unwrap();
    assert!(format!("{second:#}").contains("another starling is using it"), "{second:#}");

    drop(server);
    wait_until("the temporary files to go", || !socket_folder.exists());
    let log = std::fs::read_to_string(parent.path().join("my data/postgres.log")).unwrap();
    assert!(log.contains("database system is shut down"), "{log}");

    let server = Server::start(&Options { port: None, ..options }).unwrap();
    let mut client = Client::open(&server.url("postgres", "postgres"));
    assert_eq!(client.rows("SELECT n, current_setting('listen_addresses') FROM kept"), ["7|"]);
}

#[test]
fn a_busy_port_is_named() {
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = busy.local_addr().unwrap().port();
    let error = Server::start(&Options { port: Some(port), ..server_options(&[]) }).err().unwrap();
    assert!(format!("{error:#}").contains(&format!("running on port {port}")), "{error:#}");
}

#[test]
fn a_crashed_server_is_noticed_and_recovers_at_the_same_address() {
    let mut server = start_server(&[]);
    let url = server.url("postgres", "postgres");
    Client::open(&url).run("CREATE TABLE kept AS SELECT 7 AS n");
    let crash = format!("kill -s QUIT {}", server.ready_process_id().unwrap());
    assert!(std::process::Command::new("sh").args(["-c", &crash]).status().unwrap().success());
    wait_until("the crash to be noticed", || server.ensure_running().is_err());
    server.restart().unwrap();
    assert_eq!(Client::open(&url).rows("TABLE kept"), ["7"]);
}
