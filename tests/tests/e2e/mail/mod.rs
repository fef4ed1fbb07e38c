//! Mail, from files and IMAP into PostgreSQL and out again.

mod avro;
mod dovecot;
mod imap;

use serde_json::{Value, json};
use starling_tests::{Database, Sql, shared_data};

const MBOX: &str = "\
From a Tue May  3 00:00:00 2022
Message-ID: <1@a.example>
Date: Tue, 3 May 2022 21:29:00 +0000
From: Ada <Ada@a.example>
To: bo@b.example, BO@b.example, =cy@c.example
Cc: di@d.example
Subject: secret plans

Déjà vu

From a Tue May  3 00:00:00 2022
Message-ID: <1@a.example>
Date: Mon, 3 May 2004 21:29:00 +0000
From: ada@a.example
To: Bo <bo@b.example>

The same Message-ID on another message

From a
From: ada@a.example

No id, no date and no recipient

From a
To: bo@b.example

No sender
";

fn imported() -> Database {
    let database = Database::migrated();
    let output = database.starling(&["import", "-"]).stdin(MBOX).succeeds();
    assert!((output.stdout + &output.stderr).contains("mail: 4 stored, 0 duplicate"));
    database
}

fn count(database: &Database) -> i64 {
    database.connect().value("SELECT count(*) FROM social.emails")
}

#[test]
fn each_message_is_one_row_in_the_partition_of_its_year() {
    let database = imported();
    database.starling(&["import", "-"]).stdin(MBOX.replace('\n', "\r\n")).succeeds();
    let homes = "SELECT coalesce(extract(year FROM lower(bounds) AT TIME ZONE 'UTC'), 0), count(*)
                 FROM social.emails AS e JOIN starling.partitions('social.emails') ON partition = e.tableoid
                 GROUP BY 1 ORDER BY 1";
    assert_eq!(database.connect().rows(homes), ["0|2", "2004|1", "2022|1"]);
}

#[test]
fn pairs_are_counted_once_a_message_and_exported() {
    let database = imported();
    let export = |format| {
        database.starling(&["mail", "export", "pairs", "--format", format]).succeeds().stdout
    };
    assert_eq!(
        export("csv"),
        "sender,recipient,total\nada@a.example,bo@b.example,2\nada@a.example,'=cy@c.example,1\n"
    );
    let lines: Vec<Value> = export("jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(json!(lines), pairs());
}

fn pairs() -> Value {
    json!([
        {"sender": "ada@a.example", "recipient": "bo@b.example", "total": 2},
        {"sender": "ada@a.example", "recipient": "=cy@c.example", "total": 1},
    ])
}

#[test]
fn mail_is_private() {
    let database = imported();
    let mut sql = database.connect();
    assert_eq!(sql.rows("SELECT count(*) FROM social.posts"), ["0"]);
    sql.run("SET ROLE starling_reader");
    for table in ["emails", "emails_default", "sent_counts"] {
        assert_eq!(sql.error(&format!("SELECT FROM social.{table}")).code().code(), "42501");
    }

    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = ureq::Agent::from(config.build());
    let get = |url: &str, query: &str| {
        let mut response = agent.get(format!("{url}/v1/mail/pairs?{query}")).call().unwrap();
        let body: Value = response.body_mut().read_to_string().unwrap().parse().unwrap();
        (response.status().as_u16(), body)
    };
    for options in [&[][..], &["--public"]] {
        let (_server, url) = database.starling(&["serve"]).args(options).listening();
        assert_eq!(get(&url, "key=k").0, 403);
    }
    let (_server, url) = database.starling(&["serve", "--public", "--api-key", "k"]).listening();
    assert_eq!(
        (get(&url, "").0, get(&url, "key=other").0, get(&url, "key=k&limit=0").0),
        (401, 401, 400)
    );
    assert_eq!(get(&url, "key=k"), (200, pairs()));
    assert_eq!(get(&url, "key=k&recipient=BO@b.example").1, json!([pairs()[0]]));
    assert_eq!(get(&url, "key=k&offset=1").1, json!([pairs()[1]]));
}

#[test]
fn the_sample_mailboxes_are_stored_whole() {
    let Some(mail) = shared_data("mail") else { return };
    let database = Database::migrated();
    let boxes = [
        "maven-dev-2017-11-mboxvm.mbox.gz",
        "httpd-users-200606-part.mbox",
        "nexus-html-only.mbox",
        "tomcat-ancient-boundary.mbox",
        "enron",
    ];
    database.starling(&["import"]).args(boxes.map(|name| mail.join(name))).succeeds();
    assert_eq!(count(&database), 317 + 12 + 3 + 1 + 13);
    let lacking = "SELECT count(*) FROM social.emails WHERE num_nulls(sender, body) > 0 OR sent_at < '1999-01-01'";
    assert_eq!(database.connect().rows(lacking), ["0"]);
}
