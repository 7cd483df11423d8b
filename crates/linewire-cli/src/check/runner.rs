//! Finds out which eras a server speaks, and gives each check a process to work on.
//!
//! Servers can take seconds to start, so a process is reused for as long as it still serves.

use std::cell::RefCell;
use std::time::Instant;

use serde::Serialize;
use serde_json::Value;

use super::session::{Probe, Session};
use super::suite::{self, Check, Needs, Test};
use super::transcript::Entry;
use super::watch::Watch;
use super::{Era, Finding, Setup, Verdict};
use crate::exit::Failure;
use crate::interrupt;

/// A finding with its evidence, or a pass.
pub type Judgement = Result<(), (Finding, Vec<Entry>)>;

/// What the server says about itself.
#[derive(Debug, Default, Serialize)]
pub struct Server {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The revision that each of its eras was checked in.
    pub revisions: Vec<String>,
    /// The era of the checks that fit both.
    pub era: Option<Era>,
}

pub struct Runner<'a> {
    setup: &'a Setup,
    watch: &'a RefCell<Watch>,
    server: Server,
    /// For each era that the server speaks: its probe, and a process that has shaken hands.
    eras: [Option<(Probe, Option<Session<'a>>)>; 2],
    handshake: Judgement,
}

fn skip(reason: &str) -> Judgement {
    Err((Finding::at_most(Verdict::Skip, reason), Vec::new()))
}

impl<'a> Runner<'a> {
    /// Shakes hands in each era, on a process of its own.
    pub fn survey(
        setup: &'a Setup,
        watch: &'a RefCell<Watch>,
        only: Option<Era>,
    ) -> Result<Self, Failure> {
        watch.borrow_mut().during = "handshake";
        let mut runner = Self {
            setup,
            watch,
            server: Server::default(),
            eras: [None, None],
            handshake: Ok(()),
        };
        let mut failures = Vec::new();
        let began = Instant::now();
        for (era, method) in [(Era::Legacy, "ping"), (Era::Modern, "server/discover")] {
            if only.is_some_and(|only| only != era) {
                continue;
            }
            let probe = Probe { method, code: None };
            // What a server writes before it refuses an era says nothing about that era.
            let before = watch.borrow().clone();
            let mut session =
                Session::start(setup, watch, era, probe, false).map_err(Failure::server)?;
            // Silence is one way to refuse an era, so it is not waited out at full length.
            if runner.eras[0].is_some() {
                session.start_up = Some(setup.timeout + began.elapsed());
            }
            match runner.meet(&mut session) {
                Ok(()) => runner.eras[era as usize] = Some((session.probe, Some(session))),
                Err(finding) => {
                    failures.push((finding, session.evidence(), session.link.status().is_some()));
                    if runner.eras[0].is_some() {
                        *watch.borrow_mut() = before;
                    }
                }
            }
            if interrupt::is_raised() {
                return Err(Failure::interrupted());
            }
        }
        if runner.server.era.is_none() {
            let never_ran = failures.iter().all(|(_, _, has_ended)| *has_ended);
            let (finding, evidence, _) = failures.swap_remove(0);
            if never_ran {
                let failure = Failure::server(format!("the handshake failed: {}", finding.text));
                return Err(evidence.iter().fold(failure, Failure::note));
            }
            runner.handshake = Err((finding, evidence));
        }
        Ok(runner)
    }

    /// Shakes hands, and finds a request that the server answers.
    fn meet(&mut self, session: &mut Session<'_>) -> Result<(), Finding> {
        let (revision, info) = suite::shake_hands(session)?;
        let mut reply = session.call(session.probe.method, Value::Null);
        if reply.is_err() && session.era == Era::Legacy {
            session.probe.method = "tools/list";
            reply = session.call(session.probe.method, Value::Null);
        }
        session.probe.code = reply?.code();

        let text = |key| info[key].as_str().map(str::to_owned);
        self.server.name = text("name").or(self.server.name.take());
        self.server.version = text("version").or(self.server.version.take());
        self.server.revisions.push(revision);
        self.server.era = Some(session.era);
        Ok(())
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn run(&mut self, check: &Check) -> Judgement {
        self.watch.borrow_mut().during = check.name;
        let (test, is_fresh, sockets) = match check.test {
            Test::Handshake => return self.handshake.clone(),
            Test::Watch(rule) => match self.watch.borrow().broken(rule) {
                Some((text, line)) => return Err((Finding::new(text), vec![line])),
                None => return self.era_for(check).map(drop).or_else(skip),
            },
            Test::Running(test) => (test, false, false),
            Test::Fresh(test) => (test, true, false),
            Test::OnSockets(test) => (test, true, true),
        };
        let era = match self.era_for(check) {
            Ok(era) => era,
            Err(reason) => return skip(reason),
        };
        let (probe, kept) = self.eras[era as usize]
            .as_mut()
            .expect("chosen among these");

        let mut session = match kept.take_if(|_| !is_fresh) {
            Some(session) => session,
            None => {
                let cannot = |text: &str| Finding::new(format!("cannot start again: {text}"));
                let mut session = Session::start(self.setup, self.watch, era, *probe, sockets)
                    .map_err(|error| (cannot(&error.to_string()), Vec::new()))?;
                if !is_fresh && let Err(finding) = suite::shake_hands(&mut session) {
                    return Err((cannot(&finding.text), session.evidence()));
                }
                session
            }
        };
        session.evidence();
        let judgement = test(&mut session).map_err(|finding| (finding, session.evidence()));
        let may_serve = !is_fresh && session.link.is_open() && !session.is_stuck;
        if may_serve && (judgement.is_ok() || session.settle().is_ok()) {
            *kept = Some(session);
        }
        judgement
    }

    /// The era to run a check in, or why it cannot run.
    fn era_for(&self, check: &Check) -> Result<Era, &'static str> {
        let main = self.server.era.ok_or("needs a handshake")?;
        let speaks = |era: Era| self.eras[era as usize].is_some();
        match check.needs {
            Needs::Legacy if speaks(Era::Legacy) => Ok(Era::Legacy),
            Needs::Legacy => Err("for the legacy era"),
            Needs::Modern if !speaks(Era::Modern) => Err("for the modern era"),
            Needs::Tool if self.setup.tool_call.is_none() => Err("needs --tool"),
            Needs::Unix if cfg!(not(unix)) => Err("for Unix"),
            _ => Ok(main),
        }
    }
}
