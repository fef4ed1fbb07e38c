use std::collections::HashSet;

use starling_ingest::post::{GeoSource, Post};

use crate::{read, read_with};

const CLEAN: &str = "id,created_at,lon,lat,user_name,lang,text
1521602848374411264,2022-05-13T21:29:00Z,-115.25,36.5,ada,en,Tea &amp; cake
1521602850647941123,2022-05-03T08:00:00Z,2.5,48.75,bo,fr,Café
";

fn point(post: &Post) -> Option<(f64, f64, GeoSource)> {
    post.location.map(|at| (at.lon, at.lat, at.source))
}

#[test]
fn a_table_as_people_save_it_reads_like_the_clean_one() {
    let clean = read(CLEAN).sound();
    let first = clean.posts()[0];
    assert_eq!(
        (&*first.source, &*first.text, first.author.as_deref()),
        ("twitter", "Tea & cake", Some("ada"))
    );
    assert_eq!(point(first), Some((-115.25, 36.5, GeoSource::Unknown)));

    let quoted_text = CLEAN.replace("Tea &amp; cake", "\"Tea &amp; cake\"");
    for variant in [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', ",\n,,,\n \n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        quoted_text.replace(',', ", "),
        format!("sep=;\n{}", quoted_text.replace(',', ";").replace('.', ",")),
        format!("\u{feff}Tweets of May\nExported: 2022-06-01, by hand\n\n{CLEAN}"),
        CLEAN.replace(
            "created_at,lon,lat,user_name",
            "Created At (UTC),LONGITUDE ,Latitude,Screen Name",
        ),
        CLEAN
            .replace("2022-05-13T21:29:00Z", "5/13/2022 9:29 PM")
            .replace("2022-05-03T08:00:00Z", "5/3/2022 8:00 AM"),
        CLEAN.replace("created_at", "date,time").replace("13T", "13,").replace("03T", "03,"),
        CLEAN.replace("-115.25", "115.25° W").replace("\n1", "\n'1"),
        CLEAN
            .replace("lon,lat", "wkt")
            .replace("-115.25,36.5", "POINT(-115.25 36.5)")
            .replace("2.5,48.75", "POINT (2.5 48.75)"),
    ] {
        assert_eq!(read(&variant).sound().events, clean.events, "{variant}");
    }
    assert_eq!(read(CLEAN.repeat(2)).sound().posts().len(), 4);

    let typed = |name, lang| read(CLEAN.replace("ada,en", &format!("{name},{lang}"))).events;
    assert_eq!(typed("Zoe\u{308}", "ＥＮ"), typed("Zoë", "en-GB"));

    let latin = encoding_rs::WINDOWS_1252.encode(CLEAN).0;
    read(&latin).rejects(&[(3, "--encoding")]);
    assert_eq!(read_with(&latin, "--encoding windows-1252").events, clean.events);
}

#[test]
fn fields_are_split_as_the_csv_library_wrote_them() {
    const PIECES: [&str; 12] = ["a", "é", " ", ",", ";", "\t", "\"", "\n", "\r\n", "\\", "'", "😀"];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = || {
            format!(
                "<{}>",
                String::from_iter((0..random.usize(..40)).map(|_| PIECES[random.usize(..12)]))
            )
        };
        let rows: Vec<_> =
            (0..if seed == 0 { 12_000 } else { 200 }).map(|_| (text(), text())).collect();
        let mut writer =
            csv::WriterBuilder::new().delimiter(b",;\t"[seed as usize % 3]).from_writer(Vec::new());
        writer.write_record(["text", "date", "author"]).unwrap();
        rows.iter()
            .for_each(|(text, author)| writer.write_record([text, "2022-05-03", author]).unwrap());
        let read = read(writer.into_inner().unwrap()).sound();
        let found =
            read.posts().into_iter().map(|post| (post.text.clone(), post.author.clone().unwrap()));
        assert!(found.eq(rows), "seed {seed}");
    }
}

#[test]
fn a_bad_row_costs_only_itself() {
    let read = read(
        "id,date,lat,lon,text
11,2022-05-03,1.5,2.5,\"never closed
12,2022-05-03,1.5,2.5,\"two
lines\"
13,2022-05-03,1.5,2.5,an unquoted, comma
14,2022-05-03,1.5,,half a point
15,2022-05-03,95,2.5,off the globe
16,never,1.5,2.5,no time
17,2022-05-03,NA,NA,\"Hi\" she said
18,2022-05-03,0,0,\"a \\\"quote\\\" by Spark\"
19,2022-05-03,1.5,2.5,\"cut o",
    );
    let posts: Vec<_> =
        read.posts().into_iter().map(|post| (&*post.text, post.location.is_some())).collect();
    assert_eq!(
        posts,
        [("two\nlines", true), ("\"Hi\" she said", false), ("a \"quote\" by Spark", false)]
    );
    read.rejects(&[
        (2, "not closed"),
        (5, "6 fields"),
        (6, "longitude"),
        (7, "latitude 95"),
        (8, "never"),
        (11, "not closed"),
    ]);
}

#[test]
fn the_harvard_layouts_need_no_flags() {
    let archive = "message_id\tdate\ttext\ttweet_lang\tsource\tuser_id\tuser_name\tuser_lang\tlatitude\tlongitude\tdata_source\tGPS\tspatialerror
41\t2012-05-03 21:29:23\t\"open\rquote\ten\tWeb\t7\tada\tde\t42.5\t-71.25\t{1}\tTrue\t10.0
42\t2012-05-03 21:29:24\tclosing\"\ten\tWeb\t7\tada\tde\t42.5\t-71.25\t{1}\tFalse\t9000.5
";
    let archive = read(archive).sound();
    let [exact, place] = archive.posts()[..] else { panic!("{archive:?}") };
    assert_eq!(
        (&*exact.source, &*exact.text, exact.lang.as_deref()),
        ("twitter", "\"open\rquote", Some("en"))
    );
    assert_eq!(point(exact), Some((-71.25, 42.5, GeoSource::Exact)));
    assert_eq!(
        place.location.map(|at| (at.source, at.error_m)),
        Some((GeoSource::Place, Some(9000.5)))
    );

    let hourly = read("tweet_id,time,lat,lon,goog_x,goog_y,sender_id,sender_name,source,reply_to_user_id,reply_to_tweet_id,place_id,tweet_text,lang
41,2012-05-03 21:29:23,42.5,-71.25,-7931513.7,5236173.7,7,ada,Web,,,ab,hello,en\n").sound();
    let unknown = exact.location.map(|at| starling_ingest::post::Location {
        source: GeoSource::Unknown,
        error_m: None,
        ..at
    });
    assert_eq!(
        hourly.posts(),
        [&Post { text: "hello".into(), location: unknown, ..exact.clone() }]
    );
}

#[test]
fn bop_twarc_python_and_our_own_export_are_known() {
    for (table, text, source) in [
        (
            "id,created_at,coord,user_name,text\n5,2017-03-07T00:00:00Z,\"54.5,-2.5\",ada,a\\nb\n",
            "a\\nb",
            GeoSource::Exact,
        ),
        (
            "id,conversation_id,created_at,text,author.username,geo.coordinates.coordinates,geo.geo.bbox\n5,5,2017-03-07,a\\nb,ada,,\"[-3, 54, -2, 55]\"\n",
            "a\nb",
            GeoSource::Place,
        ),
        (
            "2017-03-07 14:07:50,b'caf\\xc3\\xa9 it\\'s',\"{'type': 'Point', 'coordinates': [-2.5, 54.5]}\"\n",
            "café it's",
            GeoSource::Unknown,
        ),
        (
            "source,id,created_at,text,lon,lat,geo_source\nbluesky,5,2017-03-07,'@bo &amp;,-2.5,54.5,exact\n",
            "@bo &amp;",
            GeoSource::Exact,
        ),
    ] {
        let read = read(table).sound();
        assert_eq!(
            (&*read.posts()[0].text, point(read.posts()[0])),
            (text, Some((-2.5, 54.5, source)))
        );
    }
}

#[test]
fn distinct_posts_never_share_a_key() {
    let keys = |ids: &[&str], word: &str| {
        let rows = ids.iter().enumerate().map(|(n, id)| format!("{id};2022-05-03;{word} {n}\n"));
        let read = read(format!("id;date;text\n{}", String::from_iter(rows))).sound();
        let keys: HashSet<_> =
            read.posts().iter().map(|p| (p.source.clone(), p.id.clone())).collect();
        (keys, read.notes.iter().any(|note| note.contains("rounded")))
    };
    for rounded in [
        ["1.5216E+18"; 3],
        ["1,5216E+18"; 3],
        ["1521602848374410000"; 3],
        ["1521602848374411264.0"; 3],
        ["1521602850647941123", "1521602848374411300", "1521602848374411300"],
    ] {
        let (first, noted) = keys(&rounded, "post");
        assert!(first.len() == 3 && noted, "{rounded:?}");
        assert_eq!(first, keys(&rounded, "post").0, "a second import");
    }
    assert!(keys(&["1", "2"], "mine").0.is_disjoint(&keys(&["1", "2"], "yours").0));
    assert_eq!(keys(&["", "", "12e4"], "post").0.len(), 3);
}

#[test]
fn what_is_ambiguous_is_refused_with_the_flag_that_settles_it() {
    for (table, words, flags) in [
        ("date,text,lat,lon\n03/05/2022,x,36.5,-115.25\n", "--date-order", "--date-order dmy"),
        ("date,text,lat,lon\n2022-05-03,x,-115.25,36.5\n", "swapped", "--map lat=lon,lon=lat"),
        (
            "date,text,coords\n2022-05-03,x,\"36.5, -115.25\"\n",
            "latlon=coords",
            "--map latlon=coords",
        ),
        (
            "date,text,geo\n2022-05-03,x,\"{'type': 'Point', 'coordinates': [36.5, -115.25]}\"\n",
            "latlon=geo",
            "--map latlon=geo",
        ),
        ("date,text,A,B\n2022-05-03,x,36.5,-115.25\n", "lat=COLUMN", "--map lat=a --map lon=b"),
        ("Wann,text,lat,lon\n2022-05-03,x,36.5,-115.25\n", "time=Wann", "--map time=Wann"),
        ("date,Inhalt,lat,lon\n2022-05-03,x,36.5,-115.25\n", "text=COLUMN", "--map text=Inhalt"),
        ("date,text,lat,lat,lon\n2022-05-03,x,1.5,36.5,-115.25\n", "two columns", "--map lat=4"),
        ("Posts of May,,,\n2022-05-03,x y,36.5,-115.25\n", "lat=COLUMN", "--map lat=3,lon=4"),
        ("44684.0,x y,36.5,-115.25\n", "time=1", "--map time=1,lat=3,lon=4"),
        ("2022-05-03,x y,36.5,-115.25\n", "lat=COLUMN", "--map lat=3,lon=4"),
    ] {
        let refused = read(table);
        refused.is_refused_with(words);
        assert!(refused.events.is_empty());
        let settled = read_with(table, flags).sound();
        let post = settled.posts()[0];
        assert_eq!(post.created_at.to_rfc3339(), "2022-05-03T00:00:00+00:00", "{table}");
        assert_eq!(point(post), Some((-115.25, 36.5, GeoSource::Unknown)), "{table}");
    }
    read(format!("date,text{}\n", ",x".repeat(1599))).is_refused_with("more than 1600 columns");
    read_with(CLEAN, "--map text=Body").is_refused_with("its columns are id, created_at");
}

#[test]
fn a_table_without_times_says_so() {
    let table = "user,text,latitude,longitude\nada,x,48.5,11.5,a field with no name\n";
    let undated = read(table).sound();
    assert!(
        undated.notes[0].contains("--undated") && undated.posts()[0].created_at.timestamp() == 0
    );
    let twice = read(format!("{table}ada,x,48.5,11.5,\n"));
    assert_ne!(twice.ids()[0], twice.ids()[1]);
    let dated = read_with(table, "--undated 2017-06-01 --source munich");
    assert_eq!(
        (&*dated.posts()[0].source, dated.posts()[0].created_at.timestamp()),
        ("munich", 1_496_275_200)
    );
}

#[test]
fn points_are_found_however_rare_and_scores_are_not_taken_for_them() {
    let last_point = |table: String| point(read(table).sound().posts().last().unwrap());
    let found = Some((-2.5, 54.5, GeoSource::Unknown));
    let none = "2022-05-03,x,None\n".repeat(6000);
    assert_eq!(
        last_point(format!("date,text,coordinates\n{none}2022-05-03,x,POINT(-2.5 54.5)")),
        found
    );
    read(format!("date,text,coordinates\n{none}2022-05-03,x,54.5 -2.5"))
        .rejects(&[(6002, "latlon=")]);
    assert_eq!(
        last_point("date,text,geo_coords\n2022-05-03,x,NA|NA\n2022-05-03,x,54.5|-2.5".into()),
        found
    );
    assert_eq!(
        last_point("date,text,polarity,subjectivity,likes\n2022-05-03,x,-0.5,0.25,7.0".into()),
        None
    );
}
