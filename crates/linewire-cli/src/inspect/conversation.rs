//! What is remembered of one client's exchange with one server.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use linewire_core::{Id, Message, Raw};

use super::calls::{CALL_LIMIT, OpenCall, OpenCalls};
use super::roles::{DirectionRules, Side, answers_a_server};
use crate::json::{member, string_member};
use crate::judge::{INPUT_METHODS, Judge};

#[derive(Debug, Default)]
pub struct Conversation {
    pub rules: DirectionRules,
    /// The open calls of the client and of the server. Each side has its own ids.
    pub calls: [OpenCalls; 2],
    pub judge: Judge,
    hasher: RandomState,
    /// For each subject, the line on which the server last asked for input.
    asked: HashMap<u64, u64>,
    /// Hashes of a subject together with a `requestState` that the server gave for it.
    states: HashSet<u64>,
}

impl Conversation {
    /// The likely sender of a message, for a file that does not say.
    pub fn guess_sender(&mut self, message: &Message<'_>, method: Option<&str>) -> Side {
        if let Some(side) = method.and_then(Side::sending) {
            self.make_room(side, message.id());
            return side;
        }
        let [client, server] = &mut self.calls;
        let is_server = match *message {
            // Each side counts its ids up, so one that the client has passed is the server's.
            Message::Request { id, .. } => {
                let number = id.as_u64();
                client.get(id).is_some()
                    || number.is_some() && number <= client.highest_id && number > server.highest_id
            }
            Message::Notification { params, .. } => match cancelled_id(method, params) {
                Some(id) => client.get(id).is_none() && server.get(id).is_some(),
                None => {
                    method == Some("notifications/progress")
                        || client.is_used() && method != Some("initialized")
                }
            },
            Message::Result { id, result, .. } => {
                !answers_a_server(result) && !self.server_awaits(id, Some(result))
            }
            Message::Error { id, .. } => !id.is_some_and(|id| self.server_awaits(id, None)),
        };
        if is_server {
            Side::Server
        } else {
            Side::Client
        }
    }

    /// Moves a call whose sender was only guessed, if `side` is now known to be using its id.
    fn make_room(&mut self, side: Side, id: Option<Id<'_>>) {
        let was_guessed = |call: &mut OpenCall| {
            call.place.from.is_none() && Side::sending(&call.method).is_none()
        };
        if let Some(id) = id
            && self.calls[side as usize].get(id).is_some_and(was_guessed)
            && self.calls[side.other() as usize].get(id).is_none()
            && let Some(call) = self.calls[side as usize].close(id)
        {
            self.calls[side.other() as usize].open(id, call, CALL_LIMIT);
        }
    }

    /// Whether a reply without a telling shape answers the server. If both sides await its id,
    /// the later call is the one, since a question usually comes in the middle of a call.
    fn server_awaits(&mut self, id: Id<'_>, result: Option<Raw<'_>>) -> bool {
        let fits = |call: &OpenCall| {
            result.is_none_or(|result| match &*call.method {
                "ping" => result.members().next().is_none(),
                method => INPUT_METHODS.iter().all(|(name, _)| *name != method),
            })
        };
        let [client, server] = &mut self.calls;
        let Some(theirs) = server.get(id).filter(|call| client.is_used() && fits(call)) else {
            return false;
        };
        let is_pong = &*theirs.method == "ping" && result.is_some();
        client
            .get(id)
            .is_none_or(|ours| !fits(ours) || ours.place.line < theirs.place.line || is_pong)
    }

    /// What a request and its retries have in common.
    pub fn subject(&self, method: &str, params: Raw<'_>) -> u64 {
        let name = string_member(params, "name").or_else(|| string_member(params, "uri"));
        self.hasher.hash_one((method, name))
    }

    fn state_key(&self, subject: u64, holder: Raw<'_>) -> u64 {
        self.hasher
            .hash_one((subject, string_member(holder, "requestState")))
    }

    /// Notes a result that asks for input.
    pub fn note_question(&mut self, subject: u64, line: u64, result: Raw<'_>) {
        if self.states.len() == CALL_LIMIT {
            (self.asked, self.states) = Default::default();
        }
        self.asked.insert(subject, line);
        self.states.insert(self.state_key(subject, result));
    }

    /// Says what is wrong with a retry's `requestState`. A client must send it back exactly:
    /// see "Client Requirements" in basic/patterns/mrtr of the specification.
    pub fn check_retry(&self, subject: u64, params: Raw<'_>) -> Option<String> {
        let line = self.asked.get(&subject)?;
        let fault = match member(params, "requestState") {
            Some(_) => "is not the one that the server gave",
            None => member(params, "inputResponses")
                .map(|_| "is missing, though the server gave one")?,
        };
        let is_known = self.states.contains(&self.state_key(subject, params));
        (!is_known).then(|| format!("the retry's `requestState` {fault} on line {line}"))
    }
}

/// The id that a notification cancels, if it is a cancellation.
pub fn cancelled_id<'a>(method: Option<&str>, params: Option<Raw<'a>>) -> Option<Id<'a>> {
    let params = params.filter(|_| method == Some("notifications/cancelled"))?;
    member(params, "requestId")?.as_id()
}
