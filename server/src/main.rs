//! The `decant` binary: the console, and the commands that talk to it.

mod cli;
#[cfg(test)]
mod imports;
mod key_file;
mod outbound;
mod serve;
mod settings;
mod web;
mod webhooks;

fn main() -> std::process::ExitCode {
    #[cfg(target_env = "gnu")]
    give_large_blocks_back();
    run()
}

#[tokio::main]
async fn run() -> std::process::ExitCode {
    cli::run().await
}

/// By default, glibc keeps tens of megabytes for each thread that has once freed a large block.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
fn give_large_blocks_back() {
    const LARGE_BYTES: i32 = 512 << 10;
    // SAFETY: The call takes no pointer, and no other thread has started yet.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES) };
}
