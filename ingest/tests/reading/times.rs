use starling_ingest::formats::time::{self, Convention, DateOrder};

#[test]
fn every_spelling_gives_the_same_instant() {
    for text in [
        "2022-05-13T21:29:00Z",
        "2022-05-13 21:29",
        "2022-05-13 23:29:00.000+02",
        "2022-05-13T16:29:00-0500",
        "2022/5/13 21:29:00 UTC",
        "2022-05-13 17:29:00 EDT",
        "Fri May 13 21:29:00 +0000 2022",
        "Fri, 13 May 2022 14:29:00 -0700",
        "Fri May 13 2022 23:29:00 GMT+0200 (Central European Summer Time)",
        "May 13th, 2022 at 9:29\u{202f}PM",
        "13-May-22 21:29",
        "13.05.2022 21:29",
        "5/13/22 9:29:00 pm",
        "2022年5月13日 21:29",
        "20220513212900",
        "20220513T212900Z",
        "1652477340",
        "1652477340000.0",
        "1652477340000000",
        "1652477340000000000",
        "44694.89513889",
    ] {
        assert_eq!(time::parse_utc(text).map(|time| time.timestamp()), Ok(1_652_477_340), "{text}");
    }
}

#[test]
fn what_is_unclear_is_named() {
    for (text, words) in [
        ("03/05/2022", "--date-order"),
        ("22/05/03", "--date-order"),
        ("2022-02-30", "no day of the calendar"),
        ("2022-05-13 21:29 IST", "write an offset"),
        ("2022-05-13 25:00", "no time of day"),
        ("1.65E+12", "rounded"),
        ("9999-01-01T00:00:00Z", "not in 1970 to 2099"),
        ("29:23.0", "time"),
        ("", "known form"),
    ] {
        let reason = time::parse_utc(text).unwrap_err().to_string();
        assert!(reason.contains(words), "{text}: {reason}");
    }
}

#[test]
fn a_convention_settles_only_what_is_open() {
    let berlin = Convention { order: Some(DateOrder::Dmy), zone: Some(chrono_tz::Europe::Berlin) };
    let read = |text| time::parse(text, berlin).unwrap().to_rfc3339();
    assert_eq!(read("03/05/2022 12:00 AM"), "2022-05-02T22:00:00+00:00");
    assert_eq!(read("2022-05-03 12:00:00.25Z"), "2022-05-03T12:00:00.250+00:00");
}
