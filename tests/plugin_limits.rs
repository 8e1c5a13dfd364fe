//! A plugin that misbehaves fails its own call, and nothing else.

use crate::support::*;

const MISBEHAVING: &[u8] = include_bytes!("fixtures/misbehaving.wasm");

fn world_with_fixture() -> World {
    let world = World::new();
    world.put(&world.home("plugins/misbehaving.wasm"), MISBEHAVING);
    world
}

fn misbehave(how: &str, target: &str) -> Step {
    call("misbehave", json!({"how": how, "target": target}))
}

#[test]
fn each_misdeed_ends_as_one_clear_error() {
    let world = world_with_fixture().file("f", "private").config("[limits]\nplugin_seconds = 2");
    let misdeeds = [
        ("panic", "the fixture panicked"),
        ("spin", "time limit of 2 s"),
        ("sleep", "time limit of 2 s"),
        ("hog_memory", "256 MiB"),
        ("hog_stack", "stack"),
        ("read_file", "add  read = [\"f\"]  under [needs]"),
        ("run_command", "must list \"command\" among its effects"),
        ("raw_file", "No such file"),
    ];
    let all = misdeeds.iter().map(|(how, _)| misbehave(how, "f")).reduce(Step::and).unwrap();
    let (turn, model) = world.turn([all, read("f")]);

    let mut results = model.results();
    assert_eq!(results.pop().unwrap(), "1\tprivate\n");
    assert_eq!(turn.statuses()[..misdeeds.len()], ["failed"; 8]);
    results.iter().zip(misdeeds).for_each(|(result, (_, cause))| assert_has(result, cause));
}

#[test]
fn a_plugin_sees_no_environment_and_its_output_is_capped() {
    let (_, model) = world_with_fixture().turn([misbehave("raw_environment", "").and(misbehave("flood_output", ""))]);
    assert_eq!(model.results()[0], "0 variables");
    assert!(model.results()[1].len() < 66_000);
}

#[test]
fn what_plugins_and_logs_print_stays_off_stdout() {
    let (world, model) = (world_with_fixture().env("TENON_LOG", "trace"), Model::start([misbehave("print", "")]));
    let mut editor = world.editor(&model);
    assert_eq!(editor.prompt("go").statuses(), ["completed"]);
    assert_has(editor.hang_up(), "chatter on stderr");
}

#[test]
fn a_spinning_plugin_can_be_cancelled() {
    let (world, model) = (world_with_fixture(), Model::start([misbehave("print", ""), misbehave("spin", "")]));
    let mut editor = world.editor(&model);
    let begun = editor.begin("go");
    editor.until_text("spin");
    editor.cancel();
    assert_eq!(editor.end(begun).stop(), "cancelled");
}

#[test]
fn a_file_that_is_no_plugin_is_named_and_the_rest_load() {
    let world = World::new();
    let files = [
        ("cut", MISBEHAVING[..5000].to_vec(), "damaged or cut short"),
        ("module", wat::parse_str("(module)").unwrap(), "not a WebAssembly component"),
        ("other", wat::parse_str("(component)").unwrap(), "not a packed tenon plugin"),
    ];
    files.iter().for_each(|(name, bytes, _)| world.put(&world.home(&format!("plugins/{name}.wasm")), bytes));
    let (turn, _) = world.turn([read(".")]);
    assert_eq!(turn.statuses(), ["completed"]);
    for (name, _, cause) in files {
        let asides = turn.asides();
        assert_has(asides.lines().find(|line| line.contains(&format!("{name}.wasm"))).unwrap_or_default(), cause);
    }
}

#[test]
fn a_damaged_compile_cache_is_rebuilt() {
    let world = World::cold().file("f", "text");
    world.turn([read("f")]);
    let cached = std::fs::read_dir(world.home("cache/compiled")).unwrap().map(|entry| entry.unwrap().path());
    assert_ne!(cached.map(|file| std::fs::write(file, "rubbish").unwrap()).count(), 0);
    assert_eq!(world.turn([read("f")]).1.results(), ["1\ttext\n"]);
}
