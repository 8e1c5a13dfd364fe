//! Maintenance tasks for this repository: `cargo xtask TASK`.

mod plugins;

use std::path::Path;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the repository")
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("plugins") => plugins::rebuild().await,
        _ => anyhow::bail!("usage: cargo xtask plugins    rebuild the committed .wasm files from plugins/"),
    }
}
