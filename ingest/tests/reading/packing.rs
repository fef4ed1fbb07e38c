use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{lines, read, read_path};

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn layers_are_opened_and_what_is_no_post_is_left_out() {
    let archive = zip(&[
        ("a", &[gzip(lines([1])), gzip(lines([2]))].concat()),
        ("b", &[zstd(lines([3])), zstd(lines([4]))].concat()),
        ("README", b"These are tweets.\nEnjoy them, please.\n"),
        ("__MACOSX/._a", b"\0\x05\x16\x07"),
        ("c", &zip(&[("d", lines([5]).as_bytes())])),
    ]);
    for bytes in [zstd(&archive), archive] {
        let read = read(bytes).sound();
        assert_eq!(read.ids(), ["1", "2", "3", "4", "5"]);
        assert!(matches!(&read.notes[..], [note] if note.contains("README: left out")), "{read:?}");
    }
}

#[test]
fn a_folder_is_read_in_order_and_a_bad_file_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("b")).unwrap();
    for (name, content) in [
        ("c", lines([2])),
        ("b/x", lines([1])),
        ("a", "id,text,lat\n1,x,2\n".into()),
        (".hidden", lines([9])),
    ] {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let read = read_path(folder.path(), "");
    assert_eq!(read.ids(), ["1", "2"]);
    read.is_refused_with("half of a point");
}

#[test]
fn a_cut_download_gives_its_whole_records_and_says_so() {
    let rows = (2..5000).map(|id| format!("{id},2022-05-03,text of row {id} ends here\n"));
    for text in [lines(2..5000), format!("id,date,text\n{}", String::from_iter(rows))] {
        let (whole, packed) = (read(&text).sound(), gzip(&text));
        let cut = read(&packed[..packed.len() / 2]);
        cut.is_refused_with("cut off");
        assert!(cut.events.len() > 1000 && whole.events.starts_with(&cut.events));
    }
}

#[test]
fn bombs_are_refused() {
    let frame = zstd([b"{\"a\":\"".as_slice(), &vec![b'x'; 8 << 20]].concat());
    let terabyte = frame.repeat(1 << 17);
    read(zstd(terabyte)).is_refused_with("unpacks to more than 500 times");
    read((0..5).fold(lines([1]).into_bytes(), |inner, _| gzip(inner)))
        .is_refused_with("more than 4 times");
}

#[test]
fn formats_that_are_not_read_are_named() {
    read(zip(&[("[Content_Types].xml", b"<Types/>")])).is_refused_with("save the sheet as CSV");
    read(b"BZh91AY&SY").is_refused_with("bzcat");
    read("Dear diary, it rained.\n").is_refused_with("no column is named text");
}
