//! Processes and folders that end with this process, even when it is killed.
//!
//! Destructors do not run after `kill -9`, so each has a small shell beside it that waits for a
//! pipe from this process to close.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, PipeWriter};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

const REMOVE_AT_END_OF_INPUT: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf "$1""#;

/// The signal repeats because a program that is still starting may ignore it.
const SIGNAL_AT_END_OF_INPUT: &str = r#"
signal=$1; shift
exec 3<&0
"$@" >&2 3<&- &
program=$!
(read -r _ <&3; while kill -s "$signal" "$program"; do sleep 1; done) >/dev/null 2>&1 &
watcher=$!
trap '' HUP INT TERM
wait "$program"
status=$?
kill "$watcher"
exit "$status"
"#;

/// A shell in its own process group, so that Ctrl-C leaves the order of stopping to us.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "starling"]).current_dir("/").process_group(0);
    command
}

/// A private temporary folder, removed once this value and every process that uses it are gone.
pub struct Scratch {
    path: PathBuf,
    in_use: PipeWriter,
    /// systemd clears old files out of /tmp, but not out of a folder that is locked.
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("starling-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let lock = File::open(folder.path())?;
        lock.lock_shared()?;
        let (released, in_use) = io::pipe()?;
        let mut remover = shell(REMOVE_AT_END_OF_INPUT)
            .arg(folder.path())
            .stdin(released)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        std::thread::spawn(move || remover.wait());
        Ok(Self { path: folder.keep(), in_use, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A server process. Dropping it sends the stop signal and waits for the exit.
pub struct Supervised {
    supervisor: Child,
    log: PathBuf,
}

impl Supervised {
    /// A command for [`Self::spawn`]. `stop_signal` is a name such as `TERM`.
    pub fn command(program: impl AsRef<OsStr>, stop_signal: &str) -> Command {
        let mut command = shell(SIGNAL_AT_END_OF_INPUT);
        command.arg(stop_signal).arg(program);
        command
    }

    /// Appends the program's output to `log`, and keeps `scratch` for as long as it runs.
    pub fn spawn(mut command: Command, log: &Path, scratch: &Scratch) -> Result<Self> {
        let output = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(log)
            .with_context(|| format!("cannot open {}", log.display()))?;
        let supervisor = command
            .stdin(Stdio::piped())
            .stdout(scratch.in_use.try_clone()?)
            .stderr(output)
            .spawn()?;
        Ok(Self { supervisor, log: log.to_owned() })
    }

    /// Waits for `ready`. Fails with the end of the log if the program exits or takes too long.
    pub fn wait_until(&mut self, limit: Duration, mut ready: impl FnMut() -> bool) -> Result<()> {
        let start = Instant::now();
        while !ready() {
            self.ensure_running()?;
            if start.elapsed() > limit {
                bail!("it was not ready after {limit:?}. {}", self.log_ending());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Fails with the end of the log if the program has exited.
    pub fn ensure_running(&mut self) -> Result<()> {
        match self.supervisor.try_wait()? {
            Some(status) => bail!("it ended ({status}). {}", self.log_ending()),
            None => Ok(()),
        }
    }

    fn log_ending(&self) -> String {
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        let ending = lines[lines.len().saturating_sub(12)..].join("\n");
        format!("{} ends:\n{ending}", self.log.display())
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // `wait` closes the supervisor's input first, which is its cue.
        let _ = self.supervisor.wait();
    }
}
