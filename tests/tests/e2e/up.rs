//! `starling up` and `starling generate`.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use postgres::Client;
use starling_tests::{Sql, Starling, build_folder, staged_extension, starling, wait_until};

fn up(data: &Path) -> Starling {
    starling(&["up", "--data"]).arg(data).arg("--extension").arg(staged_extension())
}

fn connect(data: &Path) -> Client {
    Client::open(&std::fs::read_to_string(data.join("url")).unwrap())
}

fn get(url: String) -> String {
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    agent.get(url).call().unwrap().body_mut().read_to_string().unwrap()
}

#[test]
fn up_imports_serves_and_keeps_its_data_even_when_killed() {
    let folder = tempfile::tempdir().unwrap();
    let (data, file) = (folder.path().join("data"), folder.path().join("mine.csv"));
    std::fs::write(&file, starling(&["generate", "300"]).succeeds().stdout).unwrap();

    let (running, url) =
        up(&data).args(["--sample", "500", "--source", "mine"]).arg(&file).listening();
    assert_eq!(get(format!("{url}/v1/count?q=source:mine")), "300");
    let mut client = connect(&data);
    let sample = "SELECT count(*), count(sentiment) > 0, max(created_at) BETWEEN now() - interval '1 day' AND now()
                  FROM social.posts WHERE source = 'generated'";
    assert_eq!(client.rows(sample), ["500|t|t"]);
    for private in [&data, &data.join("url"), &data.join("password")] {
        assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    let temporary: String = client.value("SHOW unix_socket_directories");

    running.signal("KILL");
    wait_until("PostgreSQL and its temporary files to go", || !Path::new(&temporary).exists());
    assert!(!data.join("postgres/postmaster.pid").exists());

    let (running, url) = up(&data).listening();
    assert_eq!(get(format!("{url}/v1/count")), "800");
    assert!(running.stop().status.success());
    assert!(!data.join("postgres/postmaster.pid").exists());
}

#[test]
fn up_works_for_an_ordinary_user_with_the_extension_beside_it() {
    // A copy, because that user may not be able to reach the build folder.
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    let program = folder.path().join("starling");
    std::fs::copy(build_folder().join("starling"), &program).unwrap();
    let mut copy = std::process::Command::new("install");
    copy.args(["-D", "-t"]).arg(folder.path().join("extension"));
    copy.args(staged_extension().read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(copy.status().unwrap().success());

    let mut command = std::process::Command::new(program);
    command.args(["up", "--temporary", "--sample", "50"]).env_remove("STARLING_EXTENSION");
    command.current_dir(&folder);
    if std::os::unix::fs::MetadataExt::uid(&folder.path().metadata().unwrap()) == 0 {
        const NOBODY: u32 = 65534;
        command.uid(NOBODY).gid(NOBODY);
    }
    let (running, url) = Starling { command }.listening();
    assert_eq!(get(format!("{url}/v1/count?q=source:generated")), "50");
    assert!(running.stop().status.success());
    assert!(!folder.path().join("starling-data").exists());
}

#[test]
fn up_says_what_is_wrong_before_it_creates_anything() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let error =
        up(&data).args(["--listen", &busy.local_addr().unwrap().to_string()]).fails().stderr;
    assert!(error.contains("--listen"), "{error}");
    let error =
        up(&data).args(["--listen", "127.0.0.1:0"]).env("PG_CONFIG", "/absent").fails().stderr;
    assert!(error.contains("install PostgreSQL and PostGIS"), "{error}");
    assert!(!data.exists());
}

#[test]
fn generate_refuses_times_that_its_ids_cannot_hold() {
    let error = starling(&["generate", "5", "--end", "2009-01-01T00:00:00Z"]).fails().stderr;
    assert!(error.contains("between December 2010 and 2079"), "{error}");
}
