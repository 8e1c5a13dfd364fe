//! The `read` tool: a page of a text file, an image, or a folder's entries.

use std::fmt::Write;
use std::num::NonZero;

use tenon_sdk::files::{self, Kind};
use tenon_sdk::{Content, HostError, Image, Output, Result, arguments, bail, tool};

use crate::encoding::Encoding;
use crate::seen::{Seen, Style};

const DEFAULT_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
const MAX_PAGE_BYTES: usize = 50_000;
const RANGE_BYTES: u32 = 4 << 20;

#[arguments]
pub struct Args {
    /// Absolute, or relative to the workspace.
    path: String,
    /// First line, from 1.
    offset: Option<usize>,
    /// Number of lines.
    limit: Option<NonZero<usize>>,
}

/// Read a text file with line numbers, view an image, or list a folder.
#[tool(kind = "read", title = "Read {path}", effects = ["read"])]
pub fn read(Args { path, offset, limit }: Args) -> Result<Vec<Content>> {
    let mut page = Page::new(offset.unwrap_or(1).max(1), limit.map_or(DEFAULT_LINES, NonZero::get));
    match files::read(&path) {
        Ok(file) => {
            let decoded = Encoding::decode(&file.bytes);
            let style = decoded.as_ref().map_or(Style::PLAIN, |(encoding, text)| Style::of(*encoding, text));
            Seen { revision: file.revision, style }.remember(&file.path)?;
            if let Some(mime) = image_type(&file.bytes) {
                let caption = Content::Text(format!("{path}: {mime}, {} bytes", file.bytes.len()));
                return Ok(vec![caption, Content::Image(Image { mime: mime.into(), data: file.bytes })]);
            }
            page.feed(&decoded?.1);
        }
        // It may be a folder, or too large to read whole.
        Err(error @ HostError::Failed(_)) => match files::stat(&path)?.kind {
            Kind::Folder => return list(&path, page),
            Kind::File => feed_in_ranges(&path, &mut page)?,
            Kind::Other => return Err(error.into()),
        },
        Err(error @ HostError::NotFound(_)) => {
            Seen::absent().remember(&files::resolve(&path)?)?;
            return Err(error.into());
        }
        Err(error) => return Err(error.into()),
    }
    Ok(page.finish("lines")?.into_content())
}

fn list(path: &str, mut page: Page) -> Result<Vec<Content>> {
    page.numbered = false;
    for entry in files::entries(path)? {
        page.feed(format!("{}{}\n", entry.name, if entry.kind == Kind::Folder { "/" } else { "" }).as_bytes());
    }
    Ok(page.finish("entries")?.into_content())
}

fn feed_in_ranges(path: &str, page: &mut Page) -> Result<()> {
    let mut offset = 0;
    while !page.has_more {
        let bytes = files::read_range(path, offset, RANGE_BYTES)?;
        if bytes.is_empty() {
            break;
        } else if offset == 0 && bytes.contains(&0) {
            bail!("This is a binary file, not text.");
        }
        page.feed(&bytes);
        offset += bytes.len() as u64;
    }
    Ok(())
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Collects a stretch of lines from text that arrives in pieces.
struct Page {
    first: usize,
    limit: usize,
    numbered: bool,
    /// The number of the line that is arriving, its start, and its full length so far.
    number: usize,
    line: Vec<u8>,
    line_length: usize,
    text: String,
    has_more: bool,
}

impl Page {
    fn new(first: usize, limit: usize) -> Self {
        Self {
            first,
            limit,
            numbered: true,
            number: 1,
            line: vec![],
            line_length: 0,
            text: String::new(),
            has_more: false,
        }
    }

    fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.has_more {
            if self.number >= self.first.saturating_add(self.limit) || self.text.len() >= MAX_PAGE_BYTES {
                self.has_more = true;
                return;
            }
            let end = memchr::memchr(b'\n', bytes);
            let piece = &bytes[..end.unwrap_or(bytes.len())];
            if self.number >= self.first {
                self.line.extend(&piece[..piece.len().min(MAX_LINE_BYTES - self.line.len())]);
            }
            self.line_length += piece.len();
            bytes = &bytes[end.map_or(bytes.len(), |end| end + 1)..];
            if end.is_some() {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if self.number >= self.first {
            if self.numbered {
                let _ = write!(self.text, "{}\t", self.number);
            }
            let line = String::from_utf8_lossy(&self.line);
            let _ = match self.line_length - self.line.len() {
                0 => writeln!(self.text, "{}", line.strip_suffix('\r').unwrap_or(&line)),
                cut => writeln!(self.text, "{}[… {cut} more bytes]", line.trim_end_matches('\u{fffd}')),
            };
        }
        self.line.clear();
        (self.number, self.line_length) = (self.number + 1, 0);
    }

    fn finish(mut self, unit: &str) -> Result<String> {
        if self.line_length > 0 {
            self.end_line();
        }
        match self.number - 1 {
            0 => Ok("(empty)".into()),
            count if count < self.first => bail!("offset {} is past the end: there are {count} {unit}.", self.first),
            _ if self.has_more => Ok(format!("{}[There is more. Continue with offset {}.]", self.text, self.number)),
            _ => Ok(self.text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(text: &str, first: usize, limit: usize) -> String {
        let mut page = Page::new(first, limit);
        text.as_bytes().chunks(3).for_each(|chunk| page.feed(chunk));
        page.finish("lines").unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn pages_say_where_they_stand() {
        assert_eq!(page("a\r\n日本\nc", 1, 9), "1\ta\n2\t日本\n3\tc\n");
        assert_eq!(page("a\nb\nc\n", 2, 1), "2\tb\n[There is more. Continue with offset 3.]");
        assert_eq!(page("a\nb\n", 2, 1), "2\tb\n");
        assert_eq!(page("a\n", 5, 1), "offset 5 is past the end: there are 1 lines.");
    }
}
