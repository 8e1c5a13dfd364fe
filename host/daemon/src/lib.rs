//! The daemon protocol, on a Unix socket.
