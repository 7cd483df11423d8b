//! Waits for descriptors and wake-ups, and says which task each one concerns.

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Registry, Token};

#[cfg(target_os = "linux")]
use super::alarm::Alarm;
use super::wakeups::{LOOP, USUAL_WAKEUPS, Wakeups};
use crate::sys::end::End;

const EVENTS_A_TURN: usize = 256;
/// macOS refuses a timeout of more than `i32::MAX` seconds. A wait that ends early is repeated.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// How long a wait may sleep. The shorter of two is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sleep {
    No,
    Until(Instant),
    Forever,
}

impl From<Option<Instant>> for Sleep {
    fn from(deadline: Option<Instant>) -> Self {
        deadline.map_or(Self::Forever, Self::Until)
    }
}

/// The things that one task can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Input,
    Output,
    Stderr,
    Exit,
    Handle,
    Signal,
}

const CHANNELS: [Channel; 6] = [
    Channel::Input,
    Channel::Output,
    Channel::Stderr,
    Channel::Exit,
    Channel::Handle,
    Channel::Signal,
];

pub(super) struct Poller {
    pub(super) poll: Poll,
    events: Events,
    pub(super) wakeups: Arc<Wakeups>,
    woken: Vec<Token>,
    #[cfg(target_os = "linux")]
    alarm: Option<Alarm>,
}

impl Poller {
    pub(super) fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self {
            wakeups: Arc::new(Wakeups::new(poll.registry())?),
            poll,
            events: Events::with_capacity(EVENTS_A_TURN),
            woken: Vec::with_capacity(USUAL_WAKEUPS),
            #[cfg(target_os = "linux")]
            alarm: None,
        })
    }

    /// Makes waits end closer to their deadlines than a millisecond, if a descriptor can be had
    /// for that. kqueue needs none.
    pub(super) fn use_precise_timeouts(&mut self) {
        #[cfg(target_os = "linux")]
        if self.alarm.is_none() {
            self.alarm = Alarm::new(self.poll.registry()).ok();
        }
    }

    fn timeout_for(&mut self, deadline: Instant) -> Option<Duration> {
        let now = Instant::now();
        let timeout = deadline.saturating_duration_since(now).min(LONGEST_WAIT);
        #[cfg(target_os = "linux")]
        if let Some(alarm) = &mut self.alarm
            && !timeout.is_zero()
            && alarm.set(now, timeout).is_ok()
        {
            return None;
        }
        Some(timeout)
    }

    /// The access of the task that has this key.
    pub(super) fn watcher(&self, key: usize) -> Watcher<'_> {
        Watcher {
            registry: self.poll.registry(),
            wakeups: &self.wakeups,
            key,
        }
    }

    /// Waits until something is ready, or `sleep` is over. For each thing that has become ready,
    /// `notice` gets the task's key, the channel, and whether its far side has closed.
    pub(super) fn wait(
        &mut self,
        sleep: Sleep,
        mut notice: impl FnMut(usize, Channel, bool),
    ) -> io::Result<()> {
        let timeout = match sleep {
            Sleep::Until(deadline) if self.wakeups.prepare_to_sleep() => self.timeout_for(deadline),
            Sleep::Forever if self.wakeups.prepare_to_sleep() => None,
            _ => Some(Duration::ZERO),
        };
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        for event in &self.events {
            let hung_up = event.is_read_closed() || event.is_write_closed();
            report(event.token(), hung_up, &mut notice);
        }
        self.take_wakeups(notice);
        Ok(())
    }

    /// Gives `notice` only what wakers have sent, with no system call.
    pub(super) fn take_wakeups(&mut self, mut notice: impl FnMut(usize, Channel, bool)) {
        self.wakeups.take(&mut self.woken);
        for token in self.woken.drain(..) {
            report(token, false, &mut notice);
        }
    }
}

fn report(token: Token, hung_up: bool, notice: &mut impl FnMut(usize, Channel, bool)) {
    if token != LOOP {
        let (key, channel) = (token.0 / CHANNELS.len(), token.0 % CHANNELS.len());
        notice(key, CHANNELS[channel], hung_up);
    }
}

/// One task's access to the loop.
pub(crate) struct Watcher<'a> {
    #[cfg_attr(not(unix), allow(dead_code))]
    registry: &'a Registry,
    wakeups: &'a Arc<Wakeups>,
    pub(super) key: usize,
}

impl Watcher<'_> {
    fn token(&self, channel: Channel) -> Token {
        Token(self.key * CHANNELS.len() + channel as usize)
    }

    pub(crate) fn waker(&self, channel: Channel) -> Waker {
        self.wakeups.waker(self.token(channel))
    }

    /// Starts to report on `end`. Only changes are reported, so try it once after this.
    pub(crate) fn watch(&self, end: &mut (impl End + ?Sized), channel: Channel) -> io::Result<()> {
        if !self.watch_descriptor(end, channel)? {
            end.set_waker(self.waker(channel));
        }
        Ok(())
    }

    /// Starts to report on the descriptor of `end`, and says whether it has one.
    pub(crate) fn watch_descriptor(
        &self,
        end: &(impl End + ?Sized),
        channel: Channel,
    ) -> io::Result<bool> {
        #[cfg(unix)]
        if let Some(fd) = end.pollable_fd() {
            use {mio::Interest, mio::unix::SourceFd, std::os::fd::AsRawFd};
            let interest = if channel == Channel::Output {
                Interest::WRITABLE
            } else {
                Interest::READABLE
            };
            let source = &mut SourceFd(&fd.as_raw_fd());
            self.registry
                .register(source, self.token(channel), interest)?;
            return Ok(true);
        }
        let _ = (end, channel);
        Ok(false)
    }

    /// Makes a watched input be reported for as long as it holds anything, or again only when it
    /// changes. It says whether an input that a short read has left alone will be reported again.
    pub(crate) fn report_while_ready(&self, end: &(impl End + ?Sized), wanted: bool) -> bool {
        // mio offers only the edge-triggered mode. On Linux a short read does not prove that an
        // input is empty, since a pipe in packet mode gives one packet at a time.
        #[cfg(target_os = "linux")]
        if let Some(fd) = end.pollable_fd() {
            use rustix::event::epoll::{EventData, EventFlags, modify};
            let mut flags = EventFlags::IN | EventFlags::RDHUP;
            flags.set(EventFlags::ET, !wanted);
            let token = EventData::new_u64(self.token(Channel::Input).0 as u64);
            return modify(self.registry, fd, token, flags).is_ok() && wanted;
        }
        let _ = end;
        wanted && cfg!(target_vendor = "apple")
    }

    /// Closing is not enough: epoll goes on reporting a file while any copy of it is open.
    pub(crate) fn unwatch(&self, end: &(impl End + ?Sized)) {
        #[cfg(unix)]
        if let Some(fd) = end.pollable_fd() {
            use {mio::unix::SourceFd, std::os::fd::AsRawFd};
            let _ = self.registry.deregister(&mut SourceFd(&fd.as_raw_fd()));
        }
        #[cfg(not(unix))]
        let _ = end;
    }
}

#[cfg(all(test, not(linewire_loom)))]
#[test]
fn no_wait_is_longer_than_macos_accepts() {
    let deadline = Instant::now() + Duration::from_secs(u32::MAX.into());
    let timeout = Poller::new().unwrap().timeout_for(deadline).unwrap();
    assert!((1..i32::MAX as u64).contains(&timeout.as_secs()));
}
