//! A request before it is sent, and how it becomes a call of the engine's.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use linewire::{Call, Payload, Peer};

use super::Progress;
use super::handshake::Session;
use super::params::{Outgoing, Params};

pub(super) struct Draft {
    pub method: Cow<'static, str>,
    pub params: Params,
    pub timeout: Option<Duration>,
    pub max_timeout: Option<Duration>,
    pub on_progress: Option<Box<dyn FnMut(Progress) + Send>>,
}

impl Draft {
    pub fn new(method: impl Into<Cow<'static, str>>, params: Params) -> Self {
        Self {
            method: method.into(),
            params,
            timeout: None,
            max_timeout: None,
            on_progress: None,
        }
    }

    pub fn send(self, peer: &Peer, session: &Session, next_token: &AtomicU64) -> Call {
        let new_token = |_| next_token.fetch_add(1, Ordering::Relaxed);
        let params = Outgoing {
            params: &self.params,
            envelope: session.envelope.as_ref(),
            progress_token: self.on_progress.as_ref().map(new_token),
        };
        let mut request = peer.request(&self.method, &params);
        if let Some(timeout) = self.timeout {
            request = request.timeout(timeout);
        }
        if let Some(max_timeout) = self.max_timeout {
            request = request.max_timeout(max_timeout);
        }
        if let Some(mut callback) = self.on_progress {
            request = request.on_progress(move |params| {
                if let Ok(progress) = Payload::from(params).decode() {
                    callback(progress);
                }
            });
        }
        request.send()
    }
}
