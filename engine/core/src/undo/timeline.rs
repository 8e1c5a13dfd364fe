//! Which records count, once undos and redos have been applied.

use super::FileChange;
use crate::journal;
use crate::record::Record;

#[derive(Default)]
pub(crate) struct Timeline {
    pub records: Vec<Record>,
    /// The turns that can be redone, the next one last.
    undone: Vec<Vec<Record>>,
}

/// What a turn was about, and what it did.
pub(crate) struct Deeds {
    pub prompt: String,
    pub changes: Vec<FileChange>,
    /// Commands ran whose changes are not known.
    pub is_incomplete: bool,
}

impl Timeline {
    pub fn of(records: Vec<Record>) -> Self {
        let mut timeline = Self::default();
        for record in records {
            match record {
                Record::Undo => {
                    timeline.undone.extend(timeline.last_turn().map(|start| timeline.records.split_off(start)))
                }
                Record::Redo => timeline.records.extend(timeline.undone.pop().into_iter().flatten()),
                record => {
                    if matches!(record, Record::Reply { .. } | Record::Changes(_) | Record::Compaction { .. }) {
                        timeline.undone.clear();
                    }
                    timeline.records.push(record);
                }
            }
        }
        timeline
    }

    pub fn to_undo(&self) -> Option<Deeds> {
        Some(deeds(&self.records[self.last_turn()?..]))
    }

    pub fn to_redo(&self) -> Option<Deeds> {
        Some(deeds(self.undone.last()?))
    }

    /// Where the last turn starts that the model heard of or that changed files. Commands such as /undo are neither.
    fn last_turn(&self) -> Option<usize> {
        let (mut is_heard, mut has_acted) = (None, false);
        self.records.iter().rposition(|record| {
            match record {
                Record::Rewrite(content) => is_heard = is_heard.or(Some(!content.is_empty())),
                Record::Reply { .. } | Record::Changes(_) => has_acted = true,
                Record::User { steered, .. } => return (is_heard.take().unwrap_or(true) || has_acted) && !steered,
                _ => {}
            }
            false
        })
    }
}

fn deeds(turn: &[Record]) -> Deeds {
    let mut deeds = Deeds { prompt: String::new(), changes: vec![], is_incomplete: false };
    for record in turn {
        match record {
            Record::User { content, .. } if deeds.prompt.is_empty() => deeds.prompt = journal::title(content),
            Record::Changes(changes) => deeds.changes.extend_from_slice(changes),
            Record::ChangesUnknown => deeds.is_incomplete = true,
            _ => {}
        }
    }
    deeds
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::MessageId;
    use crate::message::{Content, Reply};

    fn user(text: &str) -> Record {
        Record::User { id: MessageId::random(), content: vec![Content::Text(text.into())], key: None, steered: false }
    }

    proptest! {
        #[test]
        fn turns_come_and_go_as_on_two_stacks(actions in prop::collection::vec(0..3u8, 0..30)) {
            let (mut records, mut done, mut undone) = (vec![], vec![], vec![]);
            for (number, action) in actions.into_iter().enumerate() {
                match action {
                    0 => {
                        let reply = Reply { origin: "a/b".parse().unwrap(), blocks: vec![] };
                        records.extend([user(&number.to_string()), Record::Reply { id: MessageId::random(), reply, usage: None }]);
                        done.push(number.to_string());
                        undone.clear();
                    }
                    1 => {
                        records.extend([user("/undo"), Record::Rewrite(vec![]), Record::Undo]);
                        undone.extend(done.pop());
                    }
                    _ => {
                        records.extend([user("/redo"), Record::Rewrite(vec![]), Record::Redo]);
                        done.extend(undone.pop());
                    }
                }
            }
            let timeline = Timeline::of(records);
            prop_assert_eq!(timeline.to_undo().map(|deeds| deeds.prompt), done.pop());
            prop_assert_eq!(timeline.to_redo().map(|deeds| deeds.prompt), undone.pop());
        }
    }
}
