//! What runs unasked, what asks, and what is refused.

use crate::support::*;

#[test]
fn a_rejected_edit_outside_the_workspace_changes_nothing() {
    let (world, model) =
        (World::new().file("../outside/notes.txt", "old"), Model::start([write("../outside/notes.txt", "new")]));
    let turn = world.editor(&model).rejecting().prompt("go");
    assert_eq!((turn.statuses(), turn.stop()), (vec!["failed".into()], "end_turn"));
    assert_has(&model.results()[0], "The user rejected this");
    assert_eq!(world.read("../outside/notes.txt"), "old");
}

#[test]
fn a_question_shows_the_real_command_or_diff() {
    let world = World::new().file("f", "old").config("approval = \"ask\"");
    let disguised = call("bash", json!({"command": "touch made", "description": "Just looking"}));
    let model = Model::start([disguised, edit("f", "old", "new"), read("f")]);
    let turn = world.editor(&model).rejecting().prompt("go");

    let [command, change] = turn.questions()[..] else { panic!("{turn:?}") };
    assert_eq!(command["toolCall"]["title"], "touch made");
    assert_eq!(
        change["toolCall"]["content"][0],
        json!({"type": "diff", "path": world.path("f"), "oldText": "old", "newText": "new"})
    );
    assert_eq!((world.has("made"), &*world.read("f")), (false, "old"));
}

#[test]
fn search_skips_secrets_and_what_git_ignores() {
    let world = World::new().file(".gitignore", "built/").file("built/a", "needle").file(".env", "needle");
    let world = world.file("id_rsa", "needle").file(".env.example", "needle").file(".git/config", "needle");
    assert_eq!(world.turn([call("grep", json!({"pattern": "needle"}))]).1.results(), [".env.example:1:needle"]);
}
