use starling_ingest::formats::MAX_RECORD_BYTES;

use crate::{read, read_path};

const MESSAGE: &str = "Message-ID: <1@a.example>
Date: Tue, 3 May 2022 23:29:00 +0200
From: =?iso-8859-1?q?Ren=E9?= <Rene@a.example>
To: team: b@b.example, \"C, D\" <c@b.example>;
Subject: =?iso-8859-1?q?Caf=E9?=
Content-Type: text/plain; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

D=E9j=E0 vu
From here on
Note: a sentence is no envelope
";
const ENVELOPE: &str = "From a@a.example Wed May  4 00:00:00 2022\n";

#[test]
fn a_message_is_the_same_in_every_container() {
    let single = read(MESSAGE).sound().mail;
    let email = &single[0];
    assert_eq!(email.message_id.as_deref(), Some("1@a.example"));
    assert_eq!(email.sent_at.unwrap().to_rfc3339(), "2022-05-03T21:29:00+00:00");
    assert_eq!(
        (email.from.as_deref(), email.subject.as_deref()),
        (Some("Rene@a.example"), Some("Café"))
    );
    assert_eq!(email.to, ["b@b.example", "c@b.example"]);
    assert!(email.body.as_ref().unwrap().starts_with("Déjà vu\nFrom here on\nNote"));

    assert_eq!(read(MESSAGE.replace('\n', "\r\n")).mail, single);
    assert_eq!(read(format!("{ENVELOPE}{MESSAGE}").replace('\n', "\r")).mail, single);
    for body in [MESSAGE.to_owned(), MESSAGE.replace("\nFrom here", "\n>From here")] {
        assert!(
            read(format!("{ENVELOPE}{body}\n").repeat(2000)).sound().mail
                == vec![email.clone(); 2000]
        );
    }
    let maildir = tempfile::tempdir().unwrap();
    for name in ["cur/1:2,S", "new/2", "tmp/3", ".Sent/cur/4", "dovecot-uidlist"] {
        let path = maildir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, MESSAGE).unwrap();
    }
    assert_eq!(read_path(maildir.path(), "").sound().mail, vec![email.clone(); 3]);
}

#[test]
fn a_bad_date_gives_way_to_the_time_of_delivery() {
    let time = |text: String| read(text).sound().mail[0].sent_at.map(|time| time.to_rfc3339());
    let hops =
        "Received: by b; 5 May 2022 00:00:09 +0000\nReceived: by a; 5 May 2022 00:00:00 +0000\n";
    for date in ["soon", "Tue, 3 May 2899 23:29:00 +0200", "Tue, 39 May 2022 23:29:00 +0200"] {
        let message = format!("Date: {date}\nSubject: x\n\nbody\n");
        assert_eq!(
            time(format!("{ENVELOPE}{hops}{message}")).unwrap(),
            "2022-05-05T00:00:00+00:00"
        );
        assert_eq!(time(format!("{ENVELOPE}{message}")).unwrap(), "2022-05-04T00:00:00+00:00");
        assert_eq!(time(message), None);
    }
}

#[test]
fn odd_messages_are_kept() {
    let body = |raw: &[u8]| read(raw).sound().mail.remove(0).body.unwrap();
    assert_eq!(
        body(b"Subject: x\nContent-Type: text/plain; charset=x-none\n\na\0b \xff"),
        "ab \u{fffd}"
    );
    assert_eq!(
        body(b"Subject: x\nContent-Type: text/html\n\n<div>a &amp;</div><div>b</div>"),
        "a &\nb"
    );
    assert_eq!(read("From: Ada L ada@a\nTo: b@b c@c\n\nx").mail[0].to, ["b@b", "c@c"]);
    let scan = |page| read(format!("Subject: scan\nContent-Type: image/png\n\n{page}")).mail;
    assert_ne!(scan("one"), scan("two"));
    let nested =
        format!("{}\ninnermost", "Subject: x\nContent-Type: message/rfc822\n\n".repeat(100_000));
    assert!(body(nested.as_bytes()).ends_with("innermost"));

    let attachment = format!("{}\n", "A".repeat(1023)).repeat(MAX_RECORD_BYTES * 5 / 2 / 1024);
    let huge = format!(
        "Subject: x\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nsee attached\n--b\nContent-Type: image/png\n\n{attachment}--b--\n"
    );
    let mail = read(format!("{ENVELOPE}{huge}\n{ENVELOPE}{MESSAGE}")).sound().mail;
    assert_eq!((mail.len(), mail[0].body.as_deref()), (2, Some("see attached")));
}

#[test]
fn a_tiny_avro_file_cannot_stand_for_endless_work() {
    // Avro's zigzag numbers.
    const TWO_TO_THE_27: &[u8] = b"\x80\x80\x80\x80\x01";
    let container = |field: &str, block: &[&[u8]]| {
        let schema = format!(
            r#"{{"type":"record","name":"E","fields":[{{"name":"subject","type":{field}}}]}}"#
        );
        let header = format!("{schema:<128}\0{:16}", "");
        [b"Obj\x01\x02\x16avro.schema\x80\x02", header.as_bytes(), &block.concat(), &[b' '; 16]]
            .concat()
    };
    read(container(r#""null""#, &[TWO_TO_THE_27, b"\0"])).is_refused_with("in a row are empty");
    let nulls = r#"{"type":"array","items":"null"}"#;
    read(container(nulls, &[b"\x02\x0c", TWO_TO_THE_27, b"\0"])).is_refused_with("larger than");
}
