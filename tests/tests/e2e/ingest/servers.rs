//! Tests that need a server of their own, to crash it or to give it a certificate.

use std::process::Command;

use starling_embedded::{Options, Server};
use starling_tests::{Kafka, free_port, server_options, starling, start_server};

use super::kafka::reading;
use super::*;

#[test]
fn a_worker_outlasts_a_crash_of_the_database() {
    let (kafka, mut server) = (Kafka::shared(), start_server(&[]));
    let (topic, url) = (kafka.topic(1), server.url("postgres", "postgres"));
    starling(&["migrate", "--database-url", &url]).succeeds();
    let worker = || reading(starling(&["ingest", "--database-url", &url]), &topic).spawn();
    let mut running = worker();
    let mut client = Client::open(&url);
    kafka.send(&topic, 0, &tweets(0..100));
    running.wait_until("the first posts", |_| count(&mut client) == 100);

    let _obstacle = obstruct(Client::open(&url), FIRST_ID + 150);
    kafka.send(&topic, 0, &tweets(100..200));
    running.wait_until("an open transaction", |_| a_writer_is_obstructed(&mut client));
    let postmaster = server.ready_process_id().unwrap();
    // SIGQUIT ends PostgreSQL without a checkpoint, so that it has to recover.
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -s QUIT {postmaster}")])
            .status()
            .unwrap()
            .success()
    );
    running.wait_until("the worker to wait", |it| it.stderr().contains("cannot connect"));
    let mut latecomer = worker();
    latecomer.wait_until("a new worker to wait", |it| it.stderr().contains("trying again"));

    server.restart().unwrap();
    let mut client = Client::open(&url);
    running.wait_until("the rest", |_| count(&mut client) == 200);
    assert_index_is_sound(&mut client);
    assert!(running.stop().status.success() && latecomer.stop().status.success());
}

#[test]
fn a_worker_outlasts_a_crash_of_the_broker() {
    let (mut kafka, database) = (Kafka::start(), Database::migrated());
    let (topic, mut client) = (kafka.topic(1), database.connect());
    let mut running =
        database.starling(&["ingest", "--brokers", &kafka.brokers(), "--topic", &topic]).spawn();
    kafka.send(&topic, 0, &tweets(0..100));
    running.wait_until("the first posts", |_| count(&mut client) == 100);
    kafka.restart();
    kafka.send(&topic, 0, &tweets(100..200));
    running.wait_until("the rest", |_| count(&mut client) == 200);
    assert_eq!(running.stop().stdout.trim(), "200 stored, 0 duplicate, 0 skipped, 0 rejected");
}

#[test]
fn tls_is_checked_as_sslmode_says() {
    let mut server =
        Server::start(&Options { port: Some(free_port()), ..server_options(&[]) }).unwrap();
    let url = server.tcp_url("postgres").unwrap();
    starling(&["migrate", "--database-url", &url]).succeeds();
    let status = |query: &str| starling(&["status", "--database-url", &format!("{url}?{query}")]);
    status("sslmode=require").fails();

    let folder = tempfile::tempdir().unwrap();
    let [key, certificate] = ["key.pem", "certificate.pem"].map(|name| folder.path().join(name));
    let made = Command::new("openssl")
        .args(
            "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=db.example"
                .split(' '),
        )
        .arg("-keyout")
        .arg(&key)
        .arg("-out")
        .arg(&certificate)
        .output();
    assert!(made.unwrap().status.success());
    // The server writes its own copies, so that they are its account's and private.
    let mut client = Client::open(&url);
    for (file, name) in [(&key, "server.key"), (&certificate, "server.crt")] {
        let pem = std::fs::read_to_string(file).unwrap();
        client.run(&format!("COPY (SELECT regexp_split_to_table('{pem}', '\n')) TO PROGRAM 'umask 077; cat > {name}'"));
    }
    client.run("ALTER SYSTEM SET ssl = on");
    server.restart().unwrap();

    let trusting =
        |mode: &str| status(&format!("sslmode={mode}&sslrootcert={}", certificate.display()));
    status("sslmode=require").succeeds();
    trusting("verify-ca").succeeds();
    for refused in [status("sslmode=verify-ca"), trusting("verify-full")] {
        let error = refused.fails().stderr;
        assert!(error.contains("certificate verify failed"), "{error}");
    }
}
