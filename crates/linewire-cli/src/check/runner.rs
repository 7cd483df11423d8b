//! Finds out which eras a server speaks, and gives each check a process to work on.
//!
//! Only one process exists at a time, since a server may take a lock. Servers can take seconds to
//! start, so a process is reused for as long as nothing that it was sent can affect a later check.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::args::{Args, Era};
use super::finding::{Checked, Judgement, Stop, Verdict};
use super::suite::{self, Check, Needs, Test};
use super::tested::{Probe, TestedServer, request_line};
use super::transcript::CLIENT;
use crate::exit::Failure;
use crate::target::Program;
use crate::{handshake, interrupt, term};

/// What the server says about itself.
#[derive(Debug, Default, Serialize)]
pub struct Identity {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The revision that each of its eras was checked in.
    pub revisions: Vec<&'static str>,
    /// The era of the checks that fit both. Without one, the handshake has failed.
    pub era: Option<Era>,
}

pub struct Runner<'a> {
    pub args: &'a Args,
    pub identity: Identity,
    program: Program,
    tool_call: Option<&'a Value>,
    /// The probe of each era that the server speaks.
    probes: [Option<Probe>; 2],
    /// The longest time that a process took to give its first response.
    start_up: Option<Duration>,
    /// A process that has shaken hands, and waits for the next check.
    idle: Option<TestedServer<'a>>,
    handshake: Judgement,
    /// What the processes that have ended did to each rule of the output.
    output: [Judgement; 4],
    /// How checks came out in the legacy era, if the modern one is the main one.
    legacy: HashMap<&'static str, Judgement>,
    has_proven_stable: bool,
}

impl<'a> Runner<'a> {
    /// Shakes hands in each era, on a process of its own.
    pub fn survey(
        args: &'a Args,
        program: Program,
        tool_call: Option<&'a Value>,
    ) -> Result<Self, Failure> {
        let mut runner = Self {
            args,
            identity: Identity::default(),
            program,
            tool_call,
            probes: [None, None],
            start_up: None,
            idle: None,
            handshake: Judgement::default(),
            output: Default::default(),
            legacy: HashMap::new(),
            has_proven_stable: false,
        };
        let mut refusals = Vec::new();
        for (era, other, method) in [
            (Era::Legacy, Era::Modern, "ping"),
            (Era::Modern, Era::Legacy, "server/discover"),
        ] {
            if !args.allows(era) {
                continue;
            }
            let mut server = runner.start(era, Probe { method, code: None }, false, "handshake")?;
            server.second_try = Some(runner.second_try(other));
            let Err(mut stop) = runner.meet(&mut server) else {
                // A second try may have moved the server into the other era.
                server.is_stuck = server.is_disturbed;
                runner.keep(server);
                continue;
            };
            if server.start_up.is_none() && server.is_usable() {
                server.close_stdin();
                if server
                    .take(args.timeout, |received| received.method.is_none())
                    .is_none()
                {
                    return Err(runner.explain_silence(&mut server, stop));
                }
                stop = Stop::breach("the server replied only when its stdin was closed")
                    .with_fix("Flush stdout after each message, and read stdin a line at a time.");
            }
            let (has_answered, evidence) = (server.start_up.is_some(), server.evidence());
            runner.start_up = runner.start_up.max(server.start_up);
            refusals.push((has_answered, stop, evidence, server.close()));
        }
        check_interrupt()?;
        // What a server writes before it refuses one era says nothing about its other era.
        if runner.identity.era.is_none() {
            let at = refusals.iter().position(|(has_answered, ..)| *has_answered);
            let (_, stop, evidence, watch) = refusals.swap_remove(at.unwrap_or(0));
            if at.is_none() {
                return Err(stop.into_failure("the handshake failed", &evidence));
            }
            runner.output = watch.broken;
            runner.handshake = Judgement {
                evidence,
                ..Judgement::default()
            }
            .end(Err(stop))?;
        }
        Ok(runner)
    }

    fn explain_silence(&self, server: &mut TestedServer<'_>, stop: Stop) -> Failure {
        let time = term::duration(self.args.start_timeout);
        let when = format!("the server did not start within {time}");
        check_interrupt().err().unwrap_or_else(|| {
            stop.into_failure(&when, &server.evidence())
                .note("--start-timeout allows a slow server more time")
        })
    }

    /// The request that opens `era`, and how long a server may be silent before it is sent that.
    fn second_try(&self, era: Era) -> (Duration, String) {
        let usual = self.start_up.map(|time| 2 * time + self.args.timeout);
        let (method, params) = handshake::opening(self.args.offer(era).name(), CLIENT);
        let request = request_line(r#""second-try""#, method, &params);
        (usual.unwrap_or(self.args.start_timeout / 2), request)
    }

    /// Shakes hands, and finds a request that the server answers.
    fn meet(&mut self, server: &mut TestedServer<'_>) -> Checked {
        let [name, version] = suite::shake_hands(server)?;
        let mut reply = server.call(server.probe.method, Value::Null);
        if reply.is_err() && server.era == Era::Legacy {
            server.probe.method = "tools/list";
            reply = server.call(server.probe.method, Value::Null);
        }
        server.probe.code = reply?.code();

        self.probes[server.era as usize] = Some(server.probe);
        self.identity.name = name.or(self.identity.name.take());
        self.identity.version = version.or(self.identity.version.take());
        self.identity.revisions.push(server.revision.name());
        self.identity.era = Some(server.era);
        Ok(())
    }

    /// Ends the idle process, and starts another.
    fn start(
        &mut self,
        era: Era,
        probe: Probe,
        sockets: bool,
        during: &'static str,
    ) -> Result<TestedServer<'a>, Failure> {
        self.close_idle();
        check_interrupt()?;
        let started = TestedServer::start(
            self.args,
            &self.program,
            self.tool_call,
            era,
            probe,
            sockets,
        );
        let mut server = started.map_err(Failure::server)?;
        server.watch.during = during;
        Ok(server)
    }

    /// A new process that has shaken hands and answered a probe.
    pub fn open(&mut self, era: Era, during: &'static str) -> Result<TestedServer<'a>, Failure> {
        let probe = self.probes[era as usize].expect("the era has been surveyed");
        let mut server = self.start(era, probe, false, during)?;
        let opened = suite::shake_hands(&mut server).and_then(|_| server.settle());
        check_interrupt()?;
        let evidence = server.evidence();
        opened.map_err(|stop| stop.into_failure("the server did not start again", &evidence))?;
        Ok(server)
    }

    /// Keeps a process for the next check, if it is fit for that.
    fn keep(&mut self, server: TestedServer<'a>) {
        self.start_up = self.start_up.max(server.start_up);
        match server.is_usable() {
            true => self.idle = Some(server),
            false => self.close(server),
        }
    }

    fn close_idle(&mut self) {
        if let Some(server) = self.idle.take() {
            self.close(server);
        }
    }

    fn close(&mut self, server: TestedServer<'_>) {
        for (all, more) in self.output.iter_mut().zip(server.close().broken) {
            all.merge(more);
        }
    }

    /// Fails unless the server lists the user's tool.
    pub fn find_tool(&mut self) -> Result<(), Failure> {
        if let (Some(era), Some(_)) = (self.identity.era, self.tool_call) {
            self.attempt("tool-list", era, Test::Running(suite::find_tool))?;
        }
        Ok(())
    }

    /// Runs the legacy part of these checks ahead of the rest, so that they can share a process.
    pub fn run_legacy_part(&mut self, checks: &[&Check]) -> Result<(), Failure> {
        for check in checks {
            if matches!(check.test, Test::Running(_))
                && self.identity.era == Some(Era::Modern)
                && self
                    .eras_for(check.needs)
                    .is_ok_and(|eras| eras.contains(&Era::Legacy))
            {
                let judgement = self.run_in(Era::Legacy, check);
                // A tool may refuse a call only because a legacy client cannot give it input.
                let judgement = judgement.or_else(|failure| match failure.is_usage() {
                    true => Ok(Judgement::skip("the tool refused the call")),
                    false => Err(failure),
                })?;
                self.legacy.insert(check.name, judgement);
            }
        }
        Ok(())
    }

    pub fn run(&mut self, check: &Check) -> Result<Judgement, Failure> {
        match check.test {
            Test::Handshake => return Ok(self.handshake.clone()),
            Test::Watch(rule) => {
                if let Some(server) = &mut self.idle {
                    server.pause(self.args.late_timeout());
                }
                self.close_idle();
                let broken = self.output[rule as usize].clone();
                if !broken.findings.is_empty() || self.identity.era.is_some() {
                    return Ok(broken);
                }
            }
            _ => {}
        }
        let eras = match self.eras_for(check.needs) {
            Ok(eras) => eras,
            Err(reason) => return Ok(Judgement::skip(reason)),
        };
        let mut whole = None::<Judgement>;
        for era in eras.into_iter().rev() {
            let earlier = (era == Era::Legacy).then(|| self.legacy.remove(check.name));
            let judgement = earlier
                .flatten()
                .map_or_else(|| self.run_in(era, check), Ok)?;
            match &mut whole {
                Some(whole) => whole.merge(judgement),
                None => whole = Some(judgement),
            }
        }
        Ok(whole.unwrap_or_default())
    }

    fn run_in(&mut self, era: Era, check: &Check) -> Result<Judgement, Failure> {
        // A breach must not be the late effect of an earlier check's bad input.
        let needs_calm =
            check.worst == Verdict::Breach || matches!(check.test, Test::Undisturbed(_));
        if needs_calm && self.idle.as_ref().is_some_and(|server| server.is_disturbed) {
            self.close_idle();
        }
        self.attempt(check.name, era, check.test)
    }

    fn attempt(&mut self, name: &'static str, era: Era, test: Test) -> Result<Judgement, Failure> {
        let (mut server, run, is_fresh) = match test {
            Test::Running(run) | Test::Undisturbed(run) => {
                let idle = self.idle.take_if(|server| server.era == era);
                (idle.map_or_else(|| self.open(era, name), Ok)?, run, false)
            }
            Test::Fresh(run) | Test::OnSockets(run) => {
                let probe = self.probes[era as usize].expect("the era has been surveyed");
                let mut server =
                    self.start(era, probe, matches!(test, Test::OnSockets(_)), name)?;
                server.second_try = matches!(test, Test::Fresh(_)).then(|| self.second_try(era));
                (server, run, true)
            }
            Test::Handshake | Test::Watch(_) => return Ok(Judgement::default()),
        };
        server.watch.during = name;
        server.evidence();
        let checked = run(&mut server);
        check_interrupt()?;
        let judgement = Judgement {
            findings: std::mem::take(&mut server.findings),
            skipped: None,
            evidence: server.evidence(),
        };
        let mut lost_after = None;
        if let Err(Stop::Found(_)) = checked {
            server.is_disturbed = true;
            if !server.is_dismissed
                && (!server.is_usable() || !is_fresh && server.settle().is_err())
            {
                lost_after = Some(server.request_count());
            }
        }
        match is_fresh {
            true => self.close(server),
            false => self.keep(server),
        }
        if let Some(requests) = lost_after {
            self.prove_stable(era, requests)?;
        }
        judgement.end(checked)
    }

    /// The first time that a check loses its process, shows that a process outlives as many
    /// harmless requests. If it does not, no check can be blamed.
    pub fn prove_stable(&mut self, era: Era, requests: usize) -> Result<(), Failure> {
        if std::mem::replace(&mut self.has_proven_stable, true) {
            return Ok(());
        }
        let mut server = self.open(era, "handshake")?;
        let served = (0..requests.min(200))
            .try_for_each(|_| server.settle())
            .and_then(|()| {
                server.pause(self.args.late_timeout());
                server.settle()
            });
        check_interrupt()?;
        let when = "the server stops serving, even with nothing but harmless requests";
        served.map_err(|stop| stop.into_failure(when, &server.evidence()))?;
        self.keep(server);
        Ok(())
    }

    /// The eras to run a check in, or why it cannot run.
    fn eras_for(&self, needs: Needs) -> Result<Vec<Era>, &'static str> {
        let main = self.identity.era.ok_or("needs a handshake")?;
        let spoken = [Era::Legacy, Era::Modern].into_iter();
        let spoken = Vec::from_iter(spoken.filter(|era| self.probes[*era as usize].is_some()));
        match needs {
            Needs::Tool | Needs::ToolInEachEra | Needs::ToolInModern
                if self.tool_call.is_none() =>
            {
                Err("needs --tool")
            }
            Needs::Legacy if spoken.contains(&Era::Legacy) => Ok(vec![Era::Legacy]),
            Needs::Legacy => Err("for the legacy era"),
            Needs::Modern | Needs::ToolInModern if main != Era::Modern => Err("for the modern era"),
            Needs::Unix if cfg!(not(unix)) => Err("for Unix"),
            Needs::EachEra | Needs::ToolInEachEra => Ok(spoken),
            _ => Ok(vec![main]),
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.close_idle();
    }
}

pub fn check_interrupt() -> Result<(), Failure> {
    match interrupt::is_raised() {
        true => Err(Failure::interrupted()),
        false => Ok(()),
    }
}
