//! `tenon acp`: serves an editor.

use anyhow::Result;

use crate::app::{self, App};
use crate::login;

#[derive(clap::Args)]
#[group(id = "acp-args")]
pub struct Args {
    /// Sign in instead of serving. Editors pass this for terminal authentication.
    #[arg(long, hide = true)]
    pub login: bool,
}

pub async fn run(app: &App, args: Args) -> Result<()> {
    if args.login {
        return login::run(app, login::Args::default()).await.map(drop);
    }
    let terminated = app::terminated()?;
    let stop = async {
        tokio::select! { () = terminated => {}, _ = tokio::signal::ctrl_c() => {} }
    };
    tenon_acp::serve(app.engine.clone(), tokio::io::stdin(), tokio::io::stdout(), stop).await;
    Ok(())
}
