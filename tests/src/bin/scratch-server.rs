//! Runs a command against a throwaway server that has the built extension.
//!
//! `scratch-server` opens psql. `scratch-server PROGRAM ARGUMENT…` runs that program instead,
//! with `DATABASE_URL` set.

use std::process::{Command, ExitCode};

use starling_tests::Database;

fn main() -> std::io::Result<ExitCode> {
    let database = Database::with_extension();
    let mut arguments = std::env::args_os().skip(1);
    let mut command = arguments.next().map_or_else(|| database.tool("psql"), Command::new);
    let status = command.args(arguments).env("DATABASE_URL", database.url()).status()?;
    if status.success() {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("The server's log:\n{}", database.server_log());
    Ok(ExitCode::FAILURE)
}
