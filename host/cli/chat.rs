//! Bare `tenon`: a line-by-line chat.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use rustyline::DefaultEditor;
use tenon_core::message::Content;
use tenon_core::model::Fault;
use tenon_core::options::{OptionId, Selector};
use tenon_core::{Error, Home, Session};

use crate::app::{App, SessionArgs};
use crate::login;
use crate::terminal::{self, Answer, Style, Terminal};

const HELP: &str = "\
/model [ID]       list the models, or switch to one
/effort [LEVEL]   how hard the model thinks
/approval [HOW]   auto, or ask before every edit and command
/login [NAME]     sign in to a provider
/keys             which providers have a key
/quit             leave, as does Ctrl-D
Ctrl-C stops the agent. End a line with \\ to go on in the next.";

pub async fn run(app: &App, args: SessionArgs) -> Result<()> {
    let terminal = Terminal::new(Style::Text, false);
    let session = match app.session(args.clone(), terminal.clone()) {
        Err(error) if needs_sign_in(&error) && io::stdin().is_terminal() => {
            eprintln!("Welcome to tenon. It needs a model to work with, so choose where yours comes from.");
            login::run(app, login::Args::default()).await?;
            app.session(args, terminal.clone())?
        }
        session => session?,
    };
    let model = selector(&session, OptionId::Model)?.current;
    terminal::aside(format_args!("tenon with {model} in {}. /help lists the commands.", session.cwd().display()));

    let mut input = Input::new(&app.home)?;
    while let Some(line) = input.next() {
        let (command, argument) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
        let argument = Some(argument.trim()).filter(|argument| !argument.is_empty());
        let done = match command {
            "/quit" | "/exit" => break,
            "/help" => {
                eprintln!("{HELP}");
                continue;
            }
            "/keys" => login::list_keys(app),
            "/login" => sign_in(app, &session, argument).await,
            "/model" => option(&session, OptionId::Model, argument),
            "/effort" => option(&session, OptionId::Effort, argument),
            "/approval" => option(&session, OptionId::Approval, argument),
            _ => {
                terminal.turn(&session, vec![Content::Text(line)]).await;
                continue;
            }
        };
        done.unwrap_or_else(terminal::error);
    }
    session.close().await;
    Ok(())
}

fn needs_sign_in(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Model(error)) if error.fault == Fault::SignIn)
}

async fn sign_in(app: &App, session: &Session, provider: Option<&str>) -> Result<()> {
    match login::run(app, login::Args::for_provider(provider)).await? {
        Some(model) => option(session, OptionId::Model, Some(&model.to_string())),
        None => Ok(()),
    }
}

fn selector(session: &Session, id: OptionId) -> Result<Selector> {
    let found = session.selectors()?.into_iter().find(|selector| selector.id == id);
    found.ok_or_else(|| anyhow::anyhow!("this model has no such setting"))
}

/// Sets an option by value or by its number in the list, or prints that list.
fn option(session: &Session, id: OptionId, wanted: Option<&str>) -> Result<()> {
    let Selector { current, choices, .. } = selector(session, id)?;
    let Some(mut wanted) = wanted else {
        for (index, choice) in choices.iter().enumerate() {
            eprintln!("{} {:>3}  {}", if choice.value == current { "*" } else { " " }, index + 1, choice.value);
        }
        return Ok(());
    };
    if let Ok(number) = wanted.parse::<usize>() {
        ensure!((1..=choices.len()).contains(&number), "the list runs from 1 to {}", choices.len());
        wanted = &choices[number - 1].value;
    }
    session.set_option(id, wanted)?;
    terminal::aside(format_args!("Now {wanted}."));
    Ok(())
}

struct Input {
    editor: DefaultEditor,
    history: std::path::PathBuf,
}

impl Input {
    fn new(home: &Home) -> Result<Self> {
        let mut input = Self { editor: DefaultEditor::new()?, history: home.history() };
        let _ = input.editor.load_history(&input.history);
        Ok(input)
    }

    /// The next message, or `None` when the user leaves.
    fn next(&mut self) -> Option<String> {
        let mut message = String::new();
        loop {
            let prompt = if message.is_empty() { "> " } else { "… " };
            match tokio::task::block_in_place(|| self.editor.readline(prompt)).into() {
                Answer::End => return None,
                Answer::Interrupted => message.clear(),
                Answer::Line(line) => match line.strip_suffix('\\') {
                    Some(start) => message += &format!("{start}\n"),
                    None if message.is_empty() && line.is_empty() => {}
                    None => break message += &line,
                },
            }
        }
        // A key typed after /login by mistake must not be kept.
        if !message.starts_with("/login") {
            let _ = self.editor.add_history_entry(&message).and_then(|_| self.editor.append_history(&self.history));
        }
        Some(message)
    }
}
