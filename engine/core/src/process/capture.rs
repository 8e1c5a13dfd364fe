//! Keeps a command's output within bounds: its start and end in memory, and more of it in a file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

use encoding_rs::{Decoder, UTF_8};
use tempfile::TempPath;

use crate::lock;
use crate::model::Secrets;

const HEAD_BYTES: usize = 10 << 10;
const TAIL_BYTES: usize = 20 << 10;
const MAX_SPILL_BYTES: usize = 16 << 20;
const MAX_SPILLS: usize = 8;
/// What the user is shown live. Past it, they get only the end.
const MAX_SHOWN_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub struct Output {
    pub head: String,
    /// The number of bytes between `head` and `tail`.
    pub omitted: u64,
    pub tail: String,
    /// If anything was omitted, a file with the first 16 MiB.
    pub spill: Option<String>,
}

/// A session's latest spill files. Dropping one deletes it.
#[derive(Clone, Default)]
pub(super) struct Spills(Arc<Mutex<VecDeque<TempPath>>>);

impl Spills {
    fn create(&self) -> Option<Spill> {
        let (file, path) = tempfile::Builder::new().prefix("tenon-output-").tempfile().ok()?.into_parts();
        let spill = Spill { file, path: path.to_string_lossy().into(), room: MAX_SPILL_BYTES };
        let mut paths = lock(&self.0);
        paths.truncate(MAX_SPILLS - 1);
        paths.push_front(path);
        Some(spill)
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

struct Spill {
    file: File,
    path: String,
    room: usize,
}

impl Spill {
    fn write(&mut self, text: &str) {
        let part = &text[..text.floor_char_boundary(self.room)];
        let whole = self.file.write_all(part.as_bytes()).is_ok() && part.len() == text.len();
        self.room = if whole { self.room - part.len() } else { 0 };
    }
}

/// The start and the end of a text of any length.
struct Window {
    head: String,
    head_limit: usize,
    omitted: u64,
    tail: String,
}

impl Window {
    fn new(head_limit: usize) -> Self {
        Self { head: String::new(), head_limit, omitted: 0, tail: String::new() }
    }

    fn push(&mut self, text: &str) {
        let room = if self.tail.is_empty() { self.head_limit - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head += head;
        self.tail += tail;
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(TAIL_BYTES));
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }
}

pub(super) struct Capture {
    decoder: Decoder,
    secrets: Arc<Secrets>,
    unread: Window,
    unshown: Window,
    spills: Spills,
    spill: Option<Spill>,
    finished: bool,
}

impl Capture {
    pub fn new(spills: Spills, secrets: Arc<Secrets>) -> Self {
        let (unread, unshown) = (Window::new(HEAD_BYTES), Window::new(MAX_SHOWN_BYTES));
        Self { decoder: UTF_8.new_decoder(), secrets, unread, unshown, spills, spill: None, finished: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        let _ = self.decoder.decode_to_string(bytes, &mut text, self.finished);
        self.secrets.blank(&mut text);
        let Window { head, tail, omitted, .. } = &self.unread;
        if self.spill.is_none() && *omitted == 0 && head.len() + tail.len() + text.len() > HEAD_BYTES + TAIL_BYTES {
            self.spill = self.spills.create();
            self.spill.iter_mut().for_each(|spill| spill.write(&format!("{head}{tail}")));
        }
        self.spill.iter_mut().for_each(|spill| spill.write(&text));
        self.unread.push(&text);
        self.unshown.push(&text);
    }

    pub fn finish(&mut self) {
        self.finished = true;
        self.push(&[]);
    }

    pub fn take_output(&mut self) -> Output {
        let Window { head, omitted, tail, .. } = std::mem::replace(&mut self.unread, Window::new(HEAD_BYTES));
        Output { head, omitted, tail, spill: self.spill.take().map(|spill| spill.path) }
    }

    /// Text for the live view: the head as it comes, and the tail once there is no more.
    pub fn take_unshown(&mut self) -> Option<String> {
        let window = &mut self.unshown;
        let mut text = std::mem::take(&mut window.head);
        window.head_limit -= text.len();
        if self.finished {
            if let omitted @ 1.. = std::mem::take(&mut window.omitted) {
                text += &format!("\n[… {omitted} bytes left out …]\n");
            }
            text += &std::mem::take(&mut window.tail);
        }
        Some(text).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]
        #[test]
        fn no_byte_is_lost_or_garbled_however_the_output_is_split(repeats in 0..20_000usize, size in 100..9_000usize) {
            let text = "日a".repeat(repeats);
            let mut capture = Capture::new(Spills::default(), Arc::default());
            text.as_bytes().chunks(size).for_each(|chunk| capture.push(chunk));
            capture.finish();
            let Output { head, omitted, tail, spill } = capture.take_output();
            prop_assert!(text.starts_with(&head) && text.ends_with(&tail));
            prop_assert_eq!(head.len() + omitted as usize + tail.len(), text.len());
            prop_assert!(head.len() + tail.len() <= HEAD_BYTES + TAIL_BYTES);
            if let Some(spill) = spill {
                prop_assert_eq!(std::fs::read_to_string(spill).unwrap(), text);
            }
        }
    }
}
