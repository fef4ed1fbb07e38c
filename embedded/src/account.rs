//! The account that the server runs as. PostgreSQL refuses to run as root.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

#[derive(Clone, Copy)]
pub enum Account {
    Own,
    Unprivileged { uid: u32, gid: u32 },
}

impl Account {
    pub fn choose() -> Result<Self> {
        if uzers::get_effective_uid() != 0 {
            return Ok(Self::Own);
        }
        // Not `nobody`: unrelated services share that account, and could then read the data.
        let user = uzers::get_user_by_name("postgres").context(
            "PostgreSQL cannot run as root and there is no `postgres` account: \
             run as another user, or create it with `useradd --system postgres`",
        )?;
        Ok(Self::Unprivileged { uid: user.uid(), gid: user.primary_group_id() })
    }

    /// Makes `path` and all beneath it the account's, without following links.
    pub fn give(self, path: &Path) -> io::Result<()> {
        let Self::Unprivileged { uid, gid } = self else {
            return Ok(());
        };
        if path.symlink_metadata()?.is_dir() {
            for entry in path.read_dir()? {
                self.give(&entry?.path())?;
            }
        }
        std::os::unix::fs::lchown(path, Some(uid), Some(gid))
    }

    /// Runs a PostgreSQL program as the account, on the data directory `data`.
    pub fn prepare(self, command: &mut Command, data: &Path) -> io::Result<()> {
        // The caller's PG* variables describe some other server.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"PG") {
                command.env_remove(name);
            }
        }
        let reachable = match self {
            Self::Own => data.to_owned(),
            Self::Unprivileged { uid, gid } => {
                command.uid(uid).gid(gid);
                pass_folder(command, data)?
            }
        };
        command.current_dir("/").arg("-D").arg(reachable);
        Ok(())
    }
}

/// A path to `folder` that works for `command` even where its parents, such as /root, are closed.
fn pass_folder(command: &mut Command, folder: &Path) -> io::Result<PathBuf> {
    // The supervising shell uses the lowest descriptors itself.
    const DESCRIPTOR: i32 = 9;
    let folder = File::open(folder)?;
    let inherit = move || {
        // SAFETY: both calls take only descriptors, and `folder` is open.
        let failed = unsafe {
            libc::dup2(folder.as_raw_fd(), DESCRIPTOR) == -1
                || libc::fcntl(DESCRIPTOR, libc::F_SETFD, 0) == -1
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: the closure neither allocates nor locks, so it may run between fork and exec.
    unsafe { command.pre_exec(inherit) };
    Ok(format!("/proc/self/fd/{DESCRIPTOR}").into())
}
