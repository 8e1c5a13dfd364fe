//! Files as the editor has them.

use crate::support::editor::Answer;
use crate::support::*;

fn editor_with_files(world: &World, model: &Model) -> Editor {
    Editor::start(world.tenon_with(model))
        .v1(json!({"fs": {"readTextFile": true, "writeTextFile": true}}))
        .in_new_session()
}

#[test]
fn unsaved_text_is_read_and_an_edit_goes_through_the_editor_once() {
    let (world, model) = (World::new().file("f", "saved"), Model::start([read("f"), edit("f", "text", "words")]));
    let mut editor = editor_with_files(&world, &model);
    editor.buffers.insert(world.path("f"), "unsaved text".into());
    let turn = editor.prompt("go");

    assert_eq!(model.results(), ["1\tunsaved text\n", "Edited f."]);
    let written: Vec<_> = turn.requests("fs/write_text_file").iter().map(|write| write["content"].text()).collect();
    assert_eq!(written, ["unsaved words"]);
}

#[test]
fn an_editor_that_offers_no_files_is_not_asked_for_them() {
    let (turn, _) = World::new().file("f", "a").turn([edit("f", "a", "b")]);
    assert_eq!(turn.statuses(), ["completed"]);
    assert!(turn.frames.iter().all(|frame| !frame["method"].text().starts_with("fs/")));
}

#[test]
fn the_model_hears_when_the_editor_formats_what_it_wrote() {
    let (world, model) = (World::new().file("f", "a"), Model::start([write("f", "x=1")]));
    let mut editor = editor_with_files(&world, &model).answering(|method, params| {
        (method == "fs/write_text_file").then(|| {
            std::fs::write(params["path"].text(), "x = 1\n").unwrap();
            Answer::Result(json!({}))
        })
    });
    assert_eq!(editor.prompt("go").cards()[0]["content"][0]["newText"], "x = 1\n");
    assert_has(&model.results()[0], "reformatted");
}

#[test]
fn a_stale_buffer_gives_way_to_the_disk_and_a_changed_one_is_a_conflict() {
    let world = World::new().file("f", "first");
    let model = Model::start([read("f"), bash("printf second > f"), read("f"), say("Read."), read("f")]);
    let mut editor = editor_with_files(&world, &model);
    editor.buffers.insert(world.path("f"), "first".into());
    editor.prompt("go");
    editor.buffers.insert(world.path("f"), "first, edited".into());
    editor.prompt("again");
    assert_eq!(model.results()[2], "1\tsecond\n");
    assert_has(&model.results()[3], "also has unsaved changes");
}

#[test]
fn a_new_file_is_created_whether_or_not_the_editor_will_have_it() {
    for refuses in [false, true] {
        let (world, model) = (World::new(), Model::start([write("a/b/new.txt", "hello")]));
        let mut editor =
            editor_with_files(&world, &model).answering(move |_, _| refuses.then_some(Answer::Error(-32603)));
        assert_eq!(editor.prompt("go").statuses(), ["completed"]);
        assert_eq!(world.read("a/b/new.txt"), "hello");
    }
}

#[test]
fn the_editor_is_never_handed_a_link_that_leads_to_a_refused_place() {
    let (world, model) = (World::new(), Model::start([read("innocent")]));
    world.put(&world.home("daemon.token"), "token");
    world.link("innocent", &world.home("daemon.token"));
    let turn = editor_with_files(&world, &model).prompt("go");
    assert_eq!((turn.statuses(), turn.requests("fs/read_text_file").len()), (vec!["failed".into()], 0));
}

#[test]
fn a_buffer_that_missed_a_command_gives_way_though_it_was_never_read() {
    let world = World::new().file("f", "one\r\n");
    let model = Model::start([bash("echo two >> f"), say("Added."), edit("f", "one", "1")]);
    let mut first = editor_with_files(&world, &model);
    first.prompt("add");
    let mut later = editor_with_files(&world, &model);
    later.load(&first.session);
    later.buffers.insert(world.path("f"), "one\n".into());
    let turn = later.prompt("edit");
    assert_eq!(turn.requests("fs/write_text_file")[0]["content"], "1\r\ntwo\n");
}

#[test]
fn undo_restores_the_disk_behind_such_a_buffer() {
    let (world, model) = (World::new().file("f", "one\n"), Model::start([bash("echo two >> f")]));
    let mut editor = editor_with_files(&world, &model);
    editor.buffers.insert(world.path("f"), "one\n".into());
    editor.prompt("add");
    editor.prompt("/undo");
    assert_eq!(world.read("f"), "one\n");
}
