//! The table of our own calls that have not ended, with their deadlines and progress tokens.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};
use std::mem;
use std::time::Instant;

use bytes::Bytes;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use linewire_core::Id;

use crate::Config;
use crate::handle::mailbox::Line;
use crate::handle::outgoing::{Completion, Options};
use crate::owned_id::OwnedId;

/// The queues are rid of calls that have ended once those outnumber the others by this many.
const MOST_STALE: usize = 64;

pub(super) struct PendingCall {
    pub(super) options: Options,
    pub(super) completion: Completion,
    /// The request, while it is held back.
    held: Option<Bytes>,
    /// What it adds to `held_bytes`, and once it is sent to `sent_bytes`.
    weight: usize,
    /// When the clock of its `max_timeout` started.
    began: Instant,
    /// When the clock of its `timeout` last started.
    restarted: Instant,
    /// When it is next looked at. Its real deadline may have moved on since.
    due: Option<Instant>,
    /// How many of the peer's requests had been deferred when it was sent.
    pub(super) served_before: u64,
    token_hash: Option<u64>,
}

impl PendingCall {
    pub(super) fn was_sent(&self) -> bool {
        self.held.is_none()
    }

    /// `None` is never.
    #[inline]
    fn deadline(&self, config: &Config) -> Option<Instant> {
        if !self.was_sent() {
            return self.began.checked_add(self.options.max_timeout?);
        }
        let timeout = self.options.timeout.unwrap_or(config.timeout);
        let max_timeout = (self.options.max_timeout).unwrap_or(config.max_timeout.max(timeout));
        if self.restarted == self.began {
            return self.began.checked_add(timeout.min(max_timeout));
        }
        let ends = [
            self.restarted.checked_add(timeout),
            self.began.checked_add(max_timeout),
        ];
        ends.into_iter().flatten().min()
    }
}

struct Token {
    token: OwnedId,
    hash: u64,
    number: u64,
}

/// Puts calls with consecutive numbers side by side in the table. They mostly end in order, so the
/// processor can fetch each one ahead of time. The table takes a tag from the top seven bits.
#[derive(Default)]
struct InOrder(u64);

impl Hasher for InOrder {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes
            .iter()
            .fold(self.0, |hash, &byte| hash << 8 | u64::from(byte));
    }

    #[inline]
    fn write_u64(&mut self, number: u64) {
        self.0 = number;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0 ^ self.0 << 57
    }
}

#[derive(Default)]
pub(super) struct Pending {
    calls: HashMap<u64, PendingCall, BuildHasherDefault<InOrder>>,
    /// This queue and the next may name calls that have ended, which makes ending one cheap.
    due: BinaryHeap<Reverse<(Instant, u64)>>,
    held: VecDeque<u64>,
    pub(super) held_bytes: usize,
    pub(super) sent: usize,
    sent_bytes: usize,
    tokens: HashTable<Token>,
    hasher: DefaultHashBuilder,
}

impl Pending {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    /// Whether one more call may be in flight. The calls in flight take up half of the backlog
    /// limit at most, which leaves room in the output for replies and cancellations.
    #[inline]
    pub(super) fn can_send(&self, config: &Config) -> bool {
        self.sent < config.most_calls_in_flight() && self.sent_bytes <= config.backlog_limit / 2
    }

    /// Takes a call, and says whether its line is to be sent now. Otherwise it is held back.
    pub(super) fn insert(
        &mut self,
        (number, (line, text), options, completion): (u64, (&Line, &[u8]), Options, Completion),
        token: Option<Id<'_>>,
        (config, now, served_before): (&Config, Instant, u64),
    ) -> bool {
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
        let is_sent = self.held_bytes == 0 && self.can_send(config);
        let mut call = PendingCall {
            options,
            completion,
            held: (!is_sent).then(|| line.to_bytes(text)),
            weight: line.bytes(text).len() + size_of::<PendingCall>(),
            began: now,
            restarted: now,
            due: None,
            served_before,
            token_hash,
        };
        if is_sent {
            call.weight = weight_in_flight(line.bytes(text), config);
            self.sent += 1;
            self.sent_bytes += call.weight;
        } else {
            self.held.push_back(number);
            self.held_bytes += call.weight;
        }
        schedule(&mut self.due, number, &mut call, config);
        self.calls.insert(number, call);
        is_sent
    }

    /// Starts the clock of the call that has been held back longest, and gives its line.
    pub(super) fn release(
        &mut self,
        (config, now, served_before): (&Config, Instant, u64),
    ) -> Option<Bytes> {
        loop {
            let number = self.held.pop_front()?;
            let Some(call) = self.calls.get_mut(&number) else {
                continue;
            };
            let line = call.held.take()?;
            self.held_bytes -= mem::replace(&mut call.weight, weight_in_flight(&line, config));
            self.sent += 1;
            self.sent_bytes += call.weight;
            (call.restarted, call.served_before) = (now, served_before);
            if call.options.max_timeout.is_none() {
                call.began = now;
            }
            schedule(&mut self.due, number, call, config);
            return Some(line);
        }
    }

    /// The call that a response with this id answers. Some servers turn our number into a string.
    #[inline]
    pub(super) fn answered_by(&self, id: Id<'_>) -> Option<u64> {
        let number = id.as_u64().or_else(|| {
            let digits = id.as_str()?.as_plain()?;
            digits
                .parse()
                .ok()
                .filter(|_| !digits.starts_with(['+', '0']))
        })?;
        self.calls.get(&number)?.was_sent().then_some(number)
    }

    pub(super) fn remove(&mut self, number: u64) -> Option<PendingCall> {
        let call = self.calls.remove(&number)?;
        if call.was_sent() {
            self.sent -= 1;
            self.sent_bytes -= call.weight;
        } else {
            self.held_bytes -= call.weight;
        }
        if let Some(hash) = call.token_hash
            && let Ok(entry) = self.tokens.find_entry(hash, |entry| entry.number == number)
        {
            entry.remove();
        }
        let (calls, most) = (&self.calls, 2 * self.calls.len() + MOST_STALE);
        if calls.is_empty() {
            self.due.clear();
            self.held.clear();
        } else if self.due.len() > most {
            self.due.retain(|&Reverse((at, number))| {
                calls.get(&number).is_some_and(|call| call.due == Some(at))
            });
        } else if self.held.len() > most {
            self.held.retain(|number| calls.contains_key(number));
        }
        Some(call)
    }

    /// The number of each call, from the oldest.
    pub(super) fn numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<_> = self.calls.keys().copied().collect();
        numbers.sort_unstable();
        numbers
    }

    /// Restarts the timeout of the call with this token, and gives the call.
    pub(super) fn progressed(&mut self, token: Id<'_>, now: Instant) -> Option<&mut PendingCall> {
        let hash = self.hasher.hash_one(token);
        let entry = self.tokens.find(hash, |entry| entry.token.get() == token)?;
        let call = self.calls.get_mut(&entry.number)?;
        call.restarted = now;
        Some(call).filter(|call| call.was_sent())
    }

    /// No call times out before this.
    #[inline]
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.due.peek().map(|&Reverse((at, _))| at)
    }

    /// Finds a call that has timed out. `delayed_until` gives the last moment at which we
    /// ourselves kept a call from ending, and its timeout starts again from there.
    pub(super) fn find_expired(
        &mut self,
        config: &Config,
        now: Instant,
        delayed_until: impl Fn(&PendingCall) -> Option<Instant>,
    ) -> Option<u64> {
        while self.next_due()? <= now {
            let Reverse((at, number)) = self.due.pop()?;
            if let Some(call) = self.calls.get_mut(&number)
                && call.due == Some(at)
            {
                call.restarted = call
                    .restarted
                    .max(delayed_until(call).unwrap_or(call.began));
                if call.deadline(config).is_some_and(|end| end <= now) {
                    return Some(number);
                }
                schedule(&mut self.due, number, call, config);
            }
        }
        None
    }

    pub(super) fn trim(&mut self) {
        self.calls.shrink_to_fit();
        self.due.shrink_to_fit();
        self.held.shrink_to_fit();
        self.tokens.shrink_to_fit(|entry| entry.hash);
    }
}

/// A huge call counts as less than its size, so that small ones need not wait for its end.
#[inline]
fn weight_in_flight(line: &[u8], config: &Config) -> usize {
    line.len().min(config.backlog_limit / 8)
}

#[inline]
fn schedule(
    due: &mut BinaryHeap<Reverse<(Instant, u64)>>,
    number: u64,
    call: &mut PendingCall,
    config: &Config,
) {
    call.due = call.deadline(config);
    if let Some(at) = call.due {
        due.push(Reverse((at, number)));
    }
}
