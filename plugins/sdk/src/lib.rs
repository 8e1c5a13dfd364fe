//! Write tenon plugins in Rust. A tool is one function, and its doc comments are what the model reads:
//!
//! ```no_run
//! use tenon_sdk::{Result, arguments, files, plugin, tool};
//!
//! #[arguments]
//! struct Args {
//!     /// The file to count.
//!     path: String,
//! }
//!
//! /// Count the lines of a file.
//! #[tool(kind = "read", title = "Count {path}", effects = ["read"])]
//! fn count_lines(Args { path }: Args) -> Result<String> {
//!     Ok(files::read(&path)?.text().lines().count().to_string())
//! }
//!
//! plugin!(count_lines);
//! ```

#[doc(hidden)]
pub mod export;

use std::borrow::Cow;
use std::fmt;

pub use serde_json::json;
pub use tenon_sdk_macros::{arguments, tool};
#[doc(hidden)]
pub use {schemars, serde};

pub use self::bindings::tenon::plugin::types::{Content, Error as HostError, Image};
pub use self::bindings::tenon::plugin::{files, process, search};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        pub_export_macro: true,
        default_bindings_module: "::tenon_sdk::bindings",
    });
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, in words that the model can act on. Any standard error converts into it.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        use HostError::{Conflict, Denied, Failed, Invalid, NotFound};
        // The generated `Display` of a host error is its `Debug` form.
        match (&error as &dyn std::any::Any).downcast_ref() {
            Some(Denied(text) | NotFound(text) | Conflict(text) | Invalid(text) | Failed(text)) => Self(text.clone()),
            None => Self(error.to_string()),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Returns early with an [`Error`], formatted as by `format!`.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::Error::new(format!($($message)*)))
    };
}

/// What a tool can return.
pub trait Output {
    fn into_content(self) -> Vec<Content>;
}

impl Output for String {
    fn into_content(self) -> Vec<Content> {
        vec![Content::Text(self)]
    }
}

impl Output for Vec<Content> {
    fn into_content(self) -> Vec<Content> {
        self
    }
}

impl files::File {
    /// The content as UTF-8, with anything else replaced. Never write this back.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }
}

pub mod state {
    //! Values that last for the session.

    pub use crate::bindings::tenon::plugin::state::{get, swap};

    /// Stores `value`, whatever the key held.
    pub fn set(key: &str, value: Option<&str>) -> Result<(), crate::HostError> {
        loop {
            let held = get(key)?;
            if held.as_deref() == value || swap(key, held.as_deref(), value)? {
                return Ok(());
            }
        }
    }
}
