//! Settings for a server that has this machine largely to itself.

const MEGABYTE: u64 = 1 << 20;

/// The machine's memory, or the container's limit where that is lower.
pub fn memory_bytes() -> u64 {
    // SAFETY: `sysconf` only reads system constants.
    let machine =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .iter()
        .filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
        .fold(machine.unsigned_abs(), u64::min)
}

/// Settings for bulk loading and dashboards within `memory_bytes`. Durability stays as it is.
pub fn tuned_settings(memory_bytes: u64) -> Vec<(String, String)> {
    let share = |divisor: u64, least: u64, most: u64| {
        format!("{}MB", (memory_bytes / MEGABYTE / divisor).clamp(least, most))
    };
    [
        ("shared_buffers", share(4, 128, 16_384)),
        ("effective_cache_size", share(2, 128, 1 << 20)),
        ("maintenance_work_mem", share(16, 64, 1024)),
        ("work_mem", share(256, 4, 64)),
        ("wal_buffers", share(128, 4, 64)),
        ("max_wal_size", "8GB".into()),
        ("checkpoint_timeout", "15min".into()),
        ("random_page_cost", "1.1".into()),
        // Compiling a plan takes longer than the queries that a dashboard sends.
        ("jit", "off".into()),
    ]
    .map(|(name, value)| (name.to_owned(), value))
    .into()
}
