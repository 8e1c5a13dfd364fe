//! Remembers each file as the model last saw it, so that no change overwrites a later one.

use memchr::{memchr_iter, memmem};
use tenon_sdk::Result;
use tenon_sdk::state::{self, Scope};

use crate::encoding::Encoding;

pub struct Seen {
    pub revision: String,
    pub style: Style,
}

/// How a file is written, which a model's new content should not change.
#[derive(Clone, Copy)]
pub struct Style {
    encoding: Encoding,
    crlf: bool,
}

impl Style {
    pub const PLAIN: Self = Self { encoding: Encoding::Unmarked, crlf: false };

    pub fn of(encoding: Encoding, text: &[u8]) -> Self {
        Self { encoding, crlf: memmem::find_iter(text, "\r\n").count() * 2 > memchr_iter(b'\n', text).count() }
    }

    pub fn apply(self, text: &str) -> Vec<u8> {
        let text = if self.encoding == Encoding::Unmarked { text } else { text.trim_start_matches('\u{feff}') };
        match self.crlf {
            true => self.encoding.encode(text.replace("\r\n", "\n").replace('\n', "\r\n").as_bytes()),
            false => self.encoding.encode(text.as_bytes()),
        }
    }
}

impl Seen {
    /// No file has this revision, so one that turns up later counts as changed.
    pub fn absent() -> Self {
        Self { revision: "absent".into(), style: Style::PLAIN }
    }

    /// `path` is a resolved path.
    pub fn recall(path: &str) -> Result<Option<Self>> {
        let parse = |stored: String| {
            let [revision, encoding, crlf] = stored.split(' ').collect::<Vec<_>>()[..] else { return None };
            let encoding = Encoding::ALL.into_iter().find(|known| format!("{known:?}") == encoding)?;
            Some(Self { revision: revision.into(), style: Style { encoding, crlf: crlf == "true" } })
        };
        Ok(state::get(Scope::Session, path)?.and_then(parse))
    }

    pub fn remember(&self, path: &str) -> Result<()> {
        Ok(state::set(
            Scope::Session,
            path,
            Some(&format!("{} {:?} {}", self.revision, self.style.encoding, self.style.crlf)),
        )?)
    }
}
