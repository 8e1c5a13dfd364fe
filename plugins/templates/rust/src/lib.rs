use tenon_sdk::{Expansion, Result, arguments, bundle, plugin, skill, tool};

plugin!(greet, welcome);

#[arguments]
struct Settings {
    greeting: String,
}

#[arguments]
struct Args {
    /// Who to greet.
    name: String,
}

/// Greet someone by name.
#[tool(title = "Greet {name}")]
fn greet(Args { name }: Args) -> Result<String> {
    let Settings { greeting } = bundle::settings()?;
    Ok(format!("{greeting}, {name}!"))
}

/// Welcome a newcomer to this project
#[skill(hint = "name")]
fn welcome(name: String) -> Result<Expansion> {
    Ok(Expansion::Prompt(format!("Greet {name} with the greet tool, then say in two sentences what this project is.")))
}
