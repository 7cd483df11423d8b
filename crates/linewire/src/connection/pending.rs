//! The table of our own calls that wait for a reply, with their deadlines and progress tokens.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use hashbrown::HashTable;
use linewire_core::Id;

use crate::Config;
use crate::handle::call::{Completion, Options};
use crate::owned_id::OwnedId;

pub(super) struct PendingCall {
    pub(super) options: Options,
    pub(super) completion: Completion,
    timeout: Duration,
    /// `None` is never, here and in `last_deadline`.
    deadline: Option<Instant>,
    last_deadline: Option<Instant>,
    token_hash: Option<u64>,
}

struct Token {
    token: OwnedId,
    hash: u64,
    number: u64,
}

#[derive(Default)]
pub(super) struct Pending {
    calls: BTreeMap<u64, PendingCall>,
    deadlines: BTreeSet<(Instant, u64)>,
    tokens: HashTable<Token>,
    hasher: RandomState,
}

impl Pending {
    pub(super) fn insert(
        &mut self,
        number: u64,
        (options, completion): (Options, Completion),
        token: Option<Id<'_>>,
        config: &Config,
        now: Instant,
    ) {
        let timeout = options.timeout.unwrap_or(config.timeout);
        let max_timeout = options
            .max_timeout
            .unwrap_or(config.max_timeout.max(timeout));
        let timeout = timeout.min(max_timeout);
        let (deadline, last_deadline) = (now.checked_add(timeout), now.checked_add(max_timeout));
        self.deadlines.extend(deadline.map(|at| (at, number)));
        let token_hash = token.map(|token| {
            let hash = self.hasher.hash_one(token);
            let entry = Token {
                token: OwnedId::new(token),
                hash,
                number,
            };
            self.tokens.insert_unique(hash, entry, |entry| entry.hash);
            hash
        });
        let call = PendingCall {
            options,
            completion,
            timeout,
            deadline,
            last_deadline,
            token_hash,
        };
        self.calls.insert(number, call);
    }

    /// The call that a response with this id answers. Some servers turn our number into a string.
    pub(super) fn answered_by(&self, id: Id<'_>) -> Option<u64> {
        let number = id.as_u64().or_else(|| {
            let digits = id.as_str()?.as_plain()?;
            digits
                .parse()
                .ok()
                .filter(|_| !digits.starts_with(['+', '0']))
        })?;
        self.calls.contains_key(&number).then_some(number)
    }

    pub(super) fn remove(&mut self, number: u64) -> Option<PendingCall> {
        let call = self.calls.remove(&number)?;
        if let Some(at) = call.deadline {
            self.deadlines.remove(&(at, number));
        }
        if let Some(hash) = call.token_hash
            && let Ok(entry) = self.tokens.find_entry(hash, |entry| entry.number == number)
        {
            entry.remove();
        }
        Some(call)
    }

    pub(super) fn oldest(&self) -> Option<u64> {
        self.calls.first_key_value().map(|(&number, _)| number)
    }

    /// Restarts the timeout of the call with this token, and gives the call.
    pub(super) fn progressed(&mut self, token: Id<'_>, now: Instant) -> Option<&mut PendingCall> {
        let hash = self.hasher.hash_one(token);
        let number = self
            .tokens
            .find(hash, |entry| entry.token.get() == token)?
            .number;
        let call = self.calls.get_mut(&number)?;
        if let Some(at) = call.deadline {
            self.deadlines.remove(&(at, number));
            call.deadline = now
                .checked_add(call.timeout)
                .into_iter()
                .chain(call.last_deadline)
                .min();
            self.deadlines.extend(call.deadline.map(|at| (at, number)));
        }
        Some(call)
    }

    /// The call that times out first, and when.
    #[inline]
    pub(super) fn next_deadline(&self) -> Option<(Instant, u64)> {
        self.deadlines.first().copied()
    }
}
