//! `tenon login` and `tenon logout`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail, ensure};
use tenon_core::model::{Fault, ModelId};
use tenon_core::{Config, config};
use tenon_providers::{BrowserSignIn, Credentials, KeySource, Provider};

use crate::app::App;
use crate::terminal::{self, choose, confirm};

/// Store a provider's key, or choose a local model
#[derive(Default, clap::Args)]
#[command(after_help = "\
Examples:
  tenon login
  tenon login openrouter --browser
  pass show anthropic | tenon login anthropic")]
pub struct Args {
    /// anthropic, openai, gemini, openrouter, ollama and so on
    provider: Option<String>,
    /// Sign in through the browser (OpenRouter only)
    #[arg(long)]
    browser: bool,
    /// Store the key without trying it
    #[arg(long)]
    no_check: bool,
}

impl Args {
    pub fn for_provider(provider: Option<&str>) -> Self {
        Self { provider: provider.map(str::to_owned), ..Self::default() }
    }
}

/// Remove stored keys
#[derive(clap::Args)]
pub struct LogoutArgs {
    /// Default: all of them
    provider: Option<String>,
}

/// Returns the model that the user made their default, if they chose one.
pub async fn run(app: &App, args: Args) -> Result<Option<ModelId>> {
    let (config, interactive) = (app.config()?, io::stdin().is_terminal());
    let id = match &args.provider {
        Some(id) => id.clone(),
        None if interactive => {
            choose("Provider", app.providers.all(&config)?.into_iter().map(|p| p.id).collect()).await?
        }
        None => bail!("name the provider, as in  tenon login anthropic"),
    };
    let mut provider = app.providers.provider(&id, &config)?;
    ensure!(
        !args.browser || provider.has_browser_sign_in(),
        "{id} has no sign-in through the browser: leave out --browser"
    );

    let wants_key =
        provider.needs_key() || app.providers.check(&provider).await.is_err_and(|error| error.fault == Fault::SignIn);
    if let Some(key) = obtain_key(app, &provider, &args, wants_key).await? {
        let overridden = provider.key_source() == Some(KeySource::Environment);
        provider = provider.with_key(&key);
        if !args.no_check {
            let refused = |error: tenon_core::model::ModelError| match error.fault {
                Fault::SignIn => format!("{id} does not accept this key, so it was not stored"),
                _ => format!(
                    "{} The key was not stored; --no-check stores it untried.",
                    error.message.replace(&key, "[key]")
                ),
            };
            app.providers.check(&provider).await.map_err(|error| anyhow::Error::msg(refused(error)))?;
        }
        Credentials::store(&app.home, &id, &key)?;
        eprintln!("The key for {id} is stored in {}.", app.home.credentials().display());
        if overridden {
            eprintln!("{} is also set, and wins for as long as it is.", provider.key_variable);
        }
    }
    offer_default(app, &config, &provider, interactive).await
}

async fn obtain_key(app: &App, provider: &Provider, args: &Args, wanted: bool) -> Result<Option<String>> {
    let interactive = io::stdin().is_terminal();
    if args.browser
        || interactive && provider.has_browser_sign_in() && confirm("Sign in through the browser?", true).await
    {
        let sign_in = BrowserSignIn::begin(&app.providers, provider).await?;
        eprintln!("Open this page if the browser does not:\n{}", sign_in.page);
        let page = sign_in.page.to_string();
        // A browser that runs in the terminal would block until it is closed.
        std::thread::spawn(move || webbrowser::open(&page));
        return tokio::select! {
            key = sign_in.finish() => Ok(Some(key?)),
            _ = tokio::signal::ctrl_c() => bail!("the sign-in was cancelled"),
        };
    }
    let key = match interactive {
        true if wanted => rpassword::prompt_password(format!("API key for {} (not shown): ", provider.id))?,
        true => String::new(),
        false => tenon_core::text::decode(
            &io::Read::bytes(io::stdin().lock()).take(64 << 10).collect::<io::Result<Vec<_>>>()?,
        ),
    };
    let key = key.trim();
    ensure!(!key.contains(char::is_whitespace), "a key is one word, and this has spaces or several lines");
    ensure!(!wanted || !key.is_empty(), "no key was given");
    Ok(Some(key.to_owned()).filter(|key| !key.is_empty()))
}

async fn offer_default(app: &App, config: &Config, provider: &Provider, interactive: bool) -> Result<Option<ModelId>> {
    let id = &provider.id;
    let models = match provider.default_model() {
        Some(model) => vec![model],
        // A gateway may list no models and work all the same.
        None if provider.key_source().is_some() => app.providers.discover(provider).await.unwrap_or_default(),
        None => app.providers.discover(provider).await?,
    };
    let model = match &models[..] {
        [] if provider.key_source().is_none() => {
            bail!("{id} has no model that can use tools: install one, and try again")
        }
        [] => None,
        [first, ..] if !interactive => Some(first.clone()).filter(|_| config.model.is_none()),
        [only] => confirm(&format!("Make {only} your default model?"), true).await.then(|| only.clone()),
        _ => Some(choose("Default model", models).await?),
    };
    if let Some(model) = &model {
        config::edit(&app.home.config(), |document| config::set(&mut document["model"], model.to_string()))
            .context("cannot save the default model")?;
        eprintln!("Your default model is {model}. `tenon models` lists the others.");
    }
    Ok(model)
}

pub fn logout(app: &App, LogoutArgs { provider }: LogoutArgs) -> Result<()> {
    match Credentials::remove(&app.home, provider.as_deref())?.join(", ") {
        removed if removed.is_empty() => eprintln!("There was no such key stored."),
        removed => eprintln!("Removed the key for {removed}."),
    }
    for other in app.providers.all(&app.config()?)? {
        if other.key_source() == Some(KeySource::Environment) && provider.as_ref().is_none_or(|id| *id == other.id) {
            terminal::aside(format_args!("{} still has the key in {}.", other.id, other.key_variable));
        }
    }
    Ok(())
}

pub fn list_keys(app: &App) -> Result<()> {
    for provider in app.providers.all(&app.config()?)? {
        let state = match provider.key_source() {
            Some(KeySource::Environment) => format!("from {}", provider.key_variable),
            Some(KeySource::Stored) => "stored".into(),
            None if provider.needs_key() => format!("none; /login {}", provider.id),
            None => continue,
        };
        eprintln!("{:<18} {state}", provider.id);
    }
    Ok(())
}
