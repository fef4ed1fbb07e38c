//! Avro containers, checked against fastavro.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use starling_tests::{Database, Sql};

use super::{count, imported, pairs};

const READ: &str = "
import fastavro, json, sys
reader = fastavro.reader(open(sys.argv[1], 'rb'))
json.dump({'name': reader.writer_schema['name'], 'records': list(reader)}, sys.stdout)";

const WRITE: &str = "
import fastavro, json, sys
schema, records, codec = json.loads(sys.argv[2])
with open(sys.argv[1], 'wb') as file:
    fastavro.writer(file, schema, records, codec=codec)";

fn python(program: &str, file: &Path, argument: Value) -> Vec<u8> {
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let output = Command::new(python)
        .args(["-c", program])
        .arg(file)
        .arg(argument.to_string())
        .output()
        .unwrap();
    assert!(output.status.success(), "needs fastavro: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn exported(database: &Database, table: &str, file: &Path) -> Value {
    database.starling(&["mail", "export", table, "--output"]).arg(file).succeeds();
    serde_json::from_slice(&python(READ, file, Value::Null)).unwrap()
}

#[test]
fn fastavro_reads_ours_and_so_do_we() {
    let (database, folder) = (imported(), tempfile::tempdir().unwrap());
    let file = folder.path().join("out.avro");
    assert_eq!(exported(&database, "pairs", &file)["records"], pairs());

    let messages = exported(&database, "messages", &file);
    assert_eq!(messages["name"], "agile.data.avro.Email");
    assert_eq!(messages["records"][0]["date"], Value::Null);
    assert_eq!(
        messages["records"][3],
        json!({
            "message_id": "1@a.example", "from": "Ada@a.example", "subject": "secret plans",
            "to": ["bo@b.example", "BO@b.example", "=cy@c.example"], "cc": ["di@d.example"],
            "bcc": null, "reply_to": null, "body": "Déjà vu", "date": "2022-05-03T21:29:00+00:00",
        })
    );

    database.starling(&["import"]).arg(&file).succeeds();
    assert_eq!(count(&database), 4);
    database.connect().run("TRUNCATE social.emails");
    database.starling(&["import"]).arg(&file).succeeds();
    assert_eq!(exported(&database, "messages", &file), messages);
}

#[test]
fn we_read_fastavros_with_flat_or_nested_addresses() {
    let (database, file) = (Database::migrated(), tempfile::NamedTempFile::new().unwrap());
    let text = json!(["string", "null"]);
    let schema = |from: &Value, to_name: &str, to: &Value| {
        json!({"type": "record", "name": "Email", "fields": [
            {"name": "thread_id", "type": "long"}, {"name": "subject", "type": text},
            {"name": "date", "type": text}, {"name": "from", "type": from},
            {"name": to_name, "type": ["null", {"type": "array", "items": ["null", to]}]},
        ]})
    };
    let mailbox = json!({"type": "record", "name": "mailbox", "fields": [
        {"name": "real_name", "type": text}, {"name": "address", "type": text},
    ]});
    let (ada, bo) = (
        json!({"real_name": "Ada", "address": "ada@a"}),
        json!({"real_name": null, "address": "bo@b"}),
    );
    let flat = (
        schema(&text, "to", &json!("string")),
        json!({"from": "Ada <ada@a>", "to": ["bo@b", null], "date": "Tue, 3 May 2022 23:29:00 +0200"}),
    );
    let nested = (
        schema(&mailbox, "tos", &json!("mailbox")),
        json!({"from": ada, "tos": [bo], "date": "2022-05-03T21:29:00"}),
    );
    for ((schema, mut record), codec) in [(flat, "null"), (nested, "deflate")] {
        (record["thread_id"], record["subject"]) = (json!(5), json!(codec));
        python(WRITE, file.path(), json!([schema, [record], codec]));
        database.starling(&["import"]).arg(file.path()).succeeds();
    }
    let rows = "SELECT subject, sender, to_addresses, sent_at = '2022-05-03 21:29Z' FROM social.emails ORDER BY 1";
    assert_eq!(database.connect().rows(rows), ["deflate|ada@a|{bo@b}|t", "null|ada@a|{bo@b}|t"]);

    let whole = std::fs::read(&file).unwrap();
    let cut = database.starling(&["import", "-"]).stdin(&whole[..whole.len() - 30]).fails();
    assert!(cut.stderr.contains("Avro record 1"), "{}", cut.stderr);
}
