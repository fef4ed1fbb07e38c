//! `starling harvest imap` against Dovecot.

use std::io::{Read, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use starling_tests::{Database, Output, Sql, Starling};

use super::count;
use super::dovecot::{Dovecot, SECRET};

fn untrusting(database: &Database, port: u16) -> Starling {
    let command = database.starling(&["harvest", "imap", "--host", "127.0.0.1", "--user", "ada"]);
    command.args(["--port", &port.to_string()]).env("STARLING_IMAP_PASSWORD", SECRET)
}

fn harvest(database: &Database, dovecot: &Dovecot, port: u16) -> Starling {
    untrusting(database, port).arg("--ca-file").arg(dovecot.path("cert.pem"))
}

#[track_caller]
fn says(output: Output, words: &str) {
    let said = output.stdout + &output.stderr;
    assert!(said.contains(words) && !said.contains("sesame"), "{said}");
}

#[test]
fn it_takes_only_new_mail_and_changes_nothing() {
    let (database, dovecot) = (Database::migrated(), Dovecot::start());
    let harvest = || harvest(&database, &dovecot, dovecot.port);
    dovecot.deliver("", 0..0);
    says(harvest().succeeds(), "0 stored, 0 duplicate");
    dovecot.deliver("", 0..5);
    says(harvest().args(["--limit", "2"]).succeeds(), "2 stored, 0 duplicate");
    says(harvest().succeeds(), "3 stored, 0 duplicate");
    says(harvest().succeeds(), "0 stored, 0 duplicate");
    assert_eq!(dovecot.path("mail/new").read_dir().unwrap().count(), 5, "all are still unseen");

    database.connect().run("UPDATE social.cursors SET position = '1:99'");
    says(harvest().succeeds(), "0 stored, 5 duplicate");

    dovecot.deliver(".Entw&APw-rfe &- Co", 5..7);
    says(harvest().args(["--mailbox", "Entwürfe & Co"]).succeeds(), "2 stored");

    let mut running = harvest().args(["--every", "1"]).spawn();
    for number in [7, 8] {
        dovecot.deliver("", number..number + 1);
        running.wait_until("new mail", |_| count(&database) == i64::from(number) + 1);
    }
    assert!(running.stop().status.success());
}

#[test]
fn it_logs_in_safely_or_says_why_not() {
    let (database, dovecot) = (Database::migrated(), Dovecot::start());
    let trusting = || harvest(&database, &dovecot, dovecot.port);
    dovecot.deliver("", 0..1);
    says(untrusting(&database, dovecot.port).fails(), "--ca-file");
    says(trusting().env("STARLING_IMAP_PASSWORD", "").fails(), "set STARLING_IMAP_PASSWORD");
    says(trusting().env("STARLING_IMAP_PASSWORD", "sesame").fails(), "Authentication failed");
    says(trusting().env("STARLING_IMAP_TOKEN", "sesame").fails(), "Authentication failed");
    says(trusting().args(["--mailbox", "Nowhere"]).fails(), "Nowhere");
    assert_eq!(count(&database), 0);

    std::fs::write(dovecot.path("token"), format!("{SECRET}\n")).unwrap();
    let with_token = trusting().env("STARLING_IMAP_PASSWORD", "wrong").args(["--log", "trace"]);
    says(with_token.arg("--token-file").arg(dovecot.path("token")).succeeds(), "1 stored");
    says(trusting().args(["--log", "trace"]).succeeds(), "0 stored");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    says(untrusting(&database, port).args(["--timeout", "1"]).fails(), "no answer in 1 s");
}

#[test]
fn a_cut_connection_loses_no_mail() {
    let (database, dovecot) = (Database::migrated(), Dovecot::start());
    dovecot.deliver("", 0..450);
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, server_port) = (relay.local_addr().unwrap().port(), dovecot.port);
    let allowance = Arc::new(AtomicU64::new(400_000));
    let bytes = allowance.clone();
    std::thread::spawn(move || {
        for mut client in relay.incoming().flatten().take(2) {
            let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || copy(&mut from, &mut to));
            let _ = copy(&mut server.take(bytes.load(SeqCst)), &mut client);
            let _ = client.shutdown(Shutdown::Both);
        }
    });
    says(harvest(&database, &dovecot, port).fails(), "cannot read the mailbox");
    assert!((200..450).contains(&count(&database)));
    allowance.store(u64::MAX, SeqCst);
    harvest(&database, &dovecot, port).succeeds();
    assert_eq!(count(&database), 450);
}
