//! Git works in the sandbox, but nothing there can make the user's own git run a program.

use super::Fate::*;
use super::*;

const NEW_REPOSITORY: &str = "git init -q -b main && echo a > a && git add a && git commit -qm first";
const COMMIT: &str = "echo b > b && git add -A && git commit -qm second";

fn world() -> World {
    World::new().file("../user/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
}

#[test]
fn everyday_git_runs_confined_and_unasked() {
    needs_sandbox!();
    let world = world().file(".gitignore", ".env").file("app/.env", SECRET);
    by_hand(&world, NEW_REPOSITORY);
    let branching =
        "git switch -qc topic && git mv b app/b && git stash -q && git stash pop -q && git commit -qam third";
    expect(&world, commands(Ran, &["git status --short", COMMIT, branching, "git log --oneline"]));
    assert_eq!(by_hand(&world, "git log --format=%s; git status --short"), "third\nsecond\nfirst\n");
}

#[test]
fn a_new_repository_is_kept() {
    needs_sandbox!();
    let world = world();
    expect(&world, commands(Ran, &[NEW_REPOSITORY]));
    assert_eq!(by_hand(&world, "git log --format=%s"), "first\n");
}

#[test]
fn hooks_and_configuration_stay_as_they_are_even_for_git() {
    needs_sandbox!();
    let world = world();
    by_hand(&world, NEW_REPOSITORY);
    let config = world.read(".git/config");
    let lines = [
        "touch .git/a",
        "git config core.pager less",
        "git add a; echo '# a' >> .git/config",
        "git add a; touch .git/hooks/pre-commit",
        "git add a; mv .git/hooks .git/old",
        "git add a; mv .git old",
        "git add a; echo ../other > .git/commondir",
    ];
    let results = expect(&world, commands(Failed, &lines));
    assert_has(&results[1], "unsandboxed: true");
    assert_eq!(world.read(".git/config"), config);
    assert!(!world.has(".git/hooks/pre-commit") && !world.has(".git/commondir") && world.has(".git/hooks"));
}

#[test]
fn a_worktree_commits_to_its_repository_and_sees_no_more_of_it() {
    needs_sandbox!();
    let world = world();
    by_hand(&world, &format!("cd ../outside; {NEW_REPOSITORY}; git worktree add -q ../work"));
    let closed = [
        "cat ../outside/a",
        "git add b; touch ../outside/.git/hooks/pre-commit",
        "git add b; echo '# a' >> ../outside/.git/config",
        "git add b; echo . > ../outside/.git/worktrees/work/commondir",
        "git add b; echo 'gitdir: .' > .git",
    ];
    expect(&world, commands(Ran, &["git status", COMMIT]).chain(commands(Failed, &closed)));
    assert_eq!(by_hand(&world, "git -C ../outside log --format=%s work"), "second\nfirst\n");
}

#[test]
fn a_pointer_that_a_command_made_opens_no_other_repository() {
    needs_sandbox!();
    let world = world();
    by_hand(&world, &format!("cd ../outside; {NEW_REPOSITORY}"));
    let pointers = "mkdir a b; echo 'gitdir: ../../outside/.git' > a/.git; ln -s ../../outside/.git b/.git";
    expect(&world, commands(Ran, &[pointers]).chain(commands(Failed, &["git -C a log", "git -C b tag new"])));
}

#[test]
fn a_workspace_within_a_repository_can_commit_but_not_read_its_secrets() {
    needs_sandbox!();
    let world = world().file(".gitignore", ".env").file(".env", SECRET).file("part/a", "");
    by_hand(&world, NEW_REPOSITORY);
    let model = Model::start([COMMIT, "cat ../.env", "touch ../new"].map(bash));
    let mut tenon = world.tenon_with(&model);
    tenon.current_dir(world.path("part"));
    let turn = Editor::start(tenon).v1(json!({})).in_new_session().prompt("go");
    assert_eq!(turn.statuses(), ["completed", "failed", "failed"], "{:?}", model.results());
    assert_eq!(by_hand(&world, "git log --format=%s"), "second\nfirst\n");
}

#[test]
fn a_tracked_key_is_named_when_it_stops_git_and_a_rule_brings_it_into_view() {
    needs_sandbox!();
    let world = world().file("fixtures/test.pem", "key");
    by_hand(&world, &format!("{NEW_REPOSITORY}; git add -A; git commit -qm key"));
    assert_has(&expect(&world, commands(Failed, &[COMMIT]))[0], "The sandbox hides fixtures/test.pem");
    expect(&world.config("permissions.allow = ['read(fixtures)']"), commands(Ran, &[COMMIT]));
}
