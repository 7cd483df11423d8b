//! Finding out which era a server is of, and agreeing a revision. It blocks, on a thread of its own.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use linewire::internal::lock;
use linewire::{Canceller, Payload};

use super::error::Error;
use super::opening::{
    Agreement, DISCOVER, INITIALIZE, INITIALIZED, Probed, read_initialize, read_probe,
};
use super::runs::{Runs, Session};
use super::settings::Settings;
use crate::revision::Revision;
use crate::types::JsonText;

/// What is known of a server's era. The loop sets it as it reads the answer to the probe, so it
/// holds for the very next line.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Era {
    #[default]
    Unknown,
    Legacy,
    Modern,
}

pub(super) struct Handshake<'a> {
    pub settings: &'a Settings,
    pub runs: &'a Runs,
    pub run: u32,
    pub era: &'a Arc<Mutex<Era>>,
}

/// A probe in flight. Dropping it forgets the probe, and tells the server nothing.
struct Probe {
    answer: Receiver<Result<Probed, Error>>,
    canceller: Canceller,
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.canceller.cancel();
    }
}

impl Handshake<'_> {
    pub fn perform(&self, may_probe: bool) -> Result<Session, Error> {
        let agreement = self.agree(may_probe)?;
        let is_modern = agreement.revision.is_modern();
        let method = if is_modern { DISCOVER } else { INITIALIZE };
        self.settings.report_result(method, &agreement.departures);
        let meta = || self.settings.introduction.request_meta(agreement.revision);
        Ok(Session {
            run: self.run,
            modern_meta: is_modern.then(|| JsonText::encode(&meta())),
            agreement,
        })
    }

    fn agree(&self, may_probe: bool) -> Result<Agreement, Error> {
        let modern = self.settings.newest(true).filter(|_| may_probe);
        let (modern, legacy) = match (modern, self.settings.newest(false)) {
            (Some(modern), Some(legacy)) => (modern, legacy),
            (None, Some(legacy)) => return self.initialize(legacy),
            (None, None) => return Err(Error::Protocol("the client allows no revision".into())),
            (Some(modern), None) => {
                return match self.probe_and_wait(modern)? {
                    Probed::Modern(agreement) => Ok(*agreement),
                    Probed::Offers(revision) => self.initialize(revision),
                    Probed::Refused(error) => Err(unanswered(DISCOVER, error)),
                };
            }
        };
        // The probe stays open past its timeout, so that a late answer is no stray reply.
        let probe = self.probe(modern, Some(Duration::MAX))?;
        match probe.answer.recv_timeout(self.settings.probe_timeout) {
            Ok(probed) => match probed? {
                Probed::Modern(agreement) => Ok(*agreement),
                Probed::Offers(revision) => self.initialize(revision),
                Probed::Refused(_) => self.initialize(legacy),
            },
            Err(_) => match self.initialize(legacy) {
                // It may be a modern server that was only slow to start.
                Err(refusal @ Error::Rpc(_)) => match self.probe_and_wait(modern)? {
                    Probed::Modern(agreement) => Ok(*agreement),
                    _ => Err(refusal),
                },
                outcome => outcome,
            },
        }
    }

    fn probe_and_wait(&self, revision: Revision) -> Result<Probed, Error> {
        let probe = self.probe(revision, None)?;
        probe.answer.recv().unwrap_or(Err(Error::CLOSED))
    }

    /// Neither request of the handshake is ever cancelled on the wire, since a legacy server
    /// expects nothing else before `initialize`.
    fn probe(&self, revision: Revision, timeout: Option<Duration>) -> Result<Probe, Error> {
        *lock(self.era) = Era::Unknown;
        let params = self.settings.introduction.probe_params(revision);
        let (era, allowed) = (Arc::clone(self.era), self.settings.revisions.clone());
        let (sender, answer) = mpsc::channel();
        let canceller = self.runs.during(self.run, |peer| {
            let mut request = peer.request(DISCOVER, &params).cancel_silently();
            if let Some(timeout) = timeout {
                request = request.timeout(timeout).max_timeout(timeout);
            }
            request.on_reply(move |answer| {
                let answer = answer.map(Payload::from).map_err(Error::from);
                let probed = read_probe(answer, revision, &allowed);
                let mut era = lock(&era);
                if *era == Era::Unknown && matches!(probed, Ok(Probed::Modern(_))) {
                    *era = Era::Modern;
                }
                let _ = sender.send(probed);
            })
        })?;
        Ok(Probe { answer, canceller })
    }

    fn initialize(&self, offered: Revision) -> Result<Agreement, Error> {
        *lock(self.era) = Era::Legacy;
        let params = self.settings.introduction.initialize_params(offered);
        let call = self.runs.during(self.run, |peer| {
            peer.request(INITIALIZE, &params).cancel_silently().send()
        })?;
        let result = call
            .wait()
            .map_err(|error| unanswered(INITIALIZE, error.into()))?;
        let agreement = read_initialize(result, &self.settings.revisions)?;
        self.runs.during(self.run, |peer| {
            peer.set_dialect(agreement.revision.dialect());
            peer.notify(INITIALIZED, &())
        })??;
        Ok(agreement)
    }
}

/// Turns a timeout into the error that names the handshake.
fn unanswered(method: &'static str, error: Error) -> Error {
    match error {
        Error::Timeout => Error::Handshake {
            method,
            stderr_tail: "".into(),
        },
        other => other,
    }
}
