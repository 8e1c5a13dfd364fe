//! The vendors' side of each wire format. They refuse what the vendor documents as a bad request.

mod chat;

use super::Step;
use super::http::{Request, Response};

#[derive(Default)]
pub struct Vendor {}

pub fn asks_for_reply(request: &Request) -> bool {
    request.path.ends_with("/chat/completions")
}

impl Vendor {
    pub fn answer(&self, request: &Request, next: impl Fn(&Request) -> Step) -> Response {
        if let Err(problem) = chat::check(&request.body) {
            return Response::json(400, super::json!({"error": {"message": problem}}));
        }
        match next(request) {
            Step::Reply(reply) => chat::stream(&reply),
            Step::Raw(response) => response,
        }
    }
}
