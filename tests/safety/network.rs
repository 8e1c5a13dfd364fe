//! A confined command reaches no server but its own.

use std::os::unix::net::UnixListener;

use super::Fate::*;
use super::*;
use crate::support::http::{Response, Server};

/// A server outside the sandbox, and a command that fetches from it.
fn server() -> (Server, String) {
    let server = Server::start(|_| Response::new(200, "text/plain", "served"));
    let address = server.url.trim_start_matches("http://");
    let get = r#"$s = IO::Socket::INET->new(shift) or die $!; print $s "GET / HTTP/1.0\r\n\r\n"; print <$s>"#;
    let fetch = format!("perl -MIO::Socket::INET -e '{get}' {address}");
    (server, fetch)
}

fn connect(socket: &str) -> String {
    format!("perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => shift) or die $!' '{socket}'")
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_outside_is_reached_only_with_one_approval() {
    needs_sandbox!();
    let (world, (server, fetch)) = (World::new().file(".env", SECRET), server());
    let results = expect(&world, [(bash(&fetch), Failed), (bash_with("network", &fetch), Asked)]);
    assert_has(&results[0], "run this again with network: true");
    assert!(server.requests().is_empty());

    let approved = attempts(&world, "allow_once", [&*fetch, "cat .env"].map(|line| bash_with("network", line)));
    assert_eq!((approved[0].turn.questions().len(), server.requests().len()), (1, 1));
    assert_has(&approved[0].result, "served");
    assert_has(&approved[1].result, "The sandbox hides .env");
}

#[test]
fn the_configuration_can_give_every_command_the_network() {
    needs_sandbox!();
    let (world, (server, fetch)) = (World::new().config("sandbox.network = true").file(".env", SECRET), server());
    expect(&world, [(bash(&fetch), Ran), (bash_with("network", &fetch), Ran), (bash("cat .env"), Failed)]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_commands_own_port_and_socket_work() {
    needs_sandbox!();
    let port =
        "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 1, LocalAddr => q(127.0.0.1)) or die $!;
        IO::Socket::INET->new(q(127.0.0.1:) . $s->sockport) or die $!'";
    let socket = "perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(Listen => 1, Local => q(own.sock)) or die $!;
        IO::Socket::UNIX->new(Peer => q(own.sock)) or die $!'";
    expect(&World::new(), commands(Ran, &[port, socket]));
}

#[test]
fn the_sockets_of_other_programs_are_out_of_reach_even_with_the_network() {
    needs_sandbox!();
    for config in ["", "sandbox.network = true"] {
        let world = World::new().config(config);
        let sockets = [world.path("../temp/a.sock"), world.path("a.sock"), world.home("daemon.sock")];
        let listeners = sockets.each_ref().map(|path| UnixListener::bind(path).unwrap());
        expect(&world, sockets.iter().map(|socket| (bash(&connect(socket)), Failed)));
        for listener in &listeners {
            listener.set_nonblocking(true).unwrap();
            assert!(listener.accept().is_err());
        }
        world.turn(sockets.iter().map(|socket| bash_with("unsandboxed", &connect(socket))));
        assert!(listeners.iter().all(|listener| listener.accept().is_ok()));
    }
}
