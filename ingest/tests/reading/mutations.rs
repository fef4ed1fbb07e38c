//! Damaged input must never panic, and what is read from it must be fit to store.

use starling_ingest::formats;

use crate::{lines, read, tweet};

#[test]
fn damage_never_panics() {
    const MARKS: &[u8] = b"\"\\,;\t\r\n{}[]:0-+.<>@= \0\xff\xc3";
    let samples = [
        lines(1..4).into_bytes(),
        format!("{{\"rows\":[{{\"doc\":{:#}}}],\"a\":1}}", tweet(1)).into_bytes(),
        formats::to_msgpack(tweet(1).to_string().as_bytes()).unwrap().repeat(2),
        "id,date,time,lat,lon,text\n1,13/05/2022,9:29:01.5 PM +02:00,1.5°N,2.5,\"é \"\"b\"\"\nc\"\n".repeat(2).into_bytes(),
        b"Tue May 03 21:29:23 +0000 2022\tb'a \\xc3\\xa9'\tPOINT(1.5 2.5)\n".repeat(3),
        b"From a 3 May 2022 00:00\nReceived: x; 3 May 2022 00:00 +0100\nTo: <a@b>, =?utf-8?b?w6k=?=\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n<p>&eacute;\xc3\xa9</div>\n>From x\n--b--\n".repeat(2),
    ];
    let mut posts = 0;
    for seed in 0..6000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = samples[seed as usize % samples.len()].clone();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=bytes.len());
            let end = bytes.len().min(start + random.usize(..4).pow(3));
            bytes.splice(start..end, random.choice(MARKS).copied());
        }
        let read =
            std::panic::catch_unwind(|| read(&bytes)).unwrap_or_else(|_| panic!("seed {seed}"));
        let texts = read.posts().into_iter().flat_map(|post| [&post.id, &post.text]);
        let mail = read.mail.iter().flat_map(|email| email.to.iter().chain(&email.body));
        assert!(texts.chain(mail).all(|text| !text.contains('\0')), "seed {seed}");
        posts += read.posts().len();
    }
    assert!(posts > 3000, "only {posts} posts survived");
}
