//! The tower service, and its settings.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{HOST, ORIGIN};
use http::{Request, Response};
use http_body_util::combinators::BoxBody;
use linewire_mcp::Server;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::mpsc;
use tower_service::Service;

use crate::handler::Handler;
use crate::relay::Subscribing;

/// A tower service that serves one [`Server`] over Streamable HTTP. It needs a tokio runtime with
/// time enabled. Its clones share their sessions.
///
/// Middleware and handlers get each request's [`http::request::Parts`], with its headers and
/// extensions, from `cx.extension::<Parts>()`.
///
/// By default it answers 403 to a `Host` that is not loopback, and to an `Origin` other than that
/// host. It does no authentication.
#[derive(Clone)]
#[must_use]
pub struct HttpService {
    server: Server,
    rmcp: StreamableHttpService<Handler, LocalSessionManager>,
}

impl HttpService {
    /// Serves `server`, which can be served on stdio and changed at the same time.
    pub fn new(server: &Server) -> Self {
        let config = StreamableHttpServerConfig::default().enforce_origin_validation();
        Self::with(server.clone(), config)
    }

    /// Also accepts this `Host`, such as `mcp.example.com` or `mcp.example.com:8443`.
    pub fn allow_host(self, host: &str) -> Self {
        self.configure(|config| config.allowed_hosts.push(host.to_owned()))
    }

    /// Also accepts requests from web pages of this origin, such as `https://example.com:443`.
    pub fn allow_origin(self, origin: &str) -> Self {
        self.configure(|config| config.allowed_origins.push(origin.to_owned()))
    }

    /// Changes rmcp's other settings, such as the limit on a request's body. Call it before the
    /// service is cloned or used, since the result starts with no sessions.
    pub fn configure(self, change: impl FnOnce(&mut StreamableHttpServerConfig)) -> Self {
        let mut config = self.rmcp.config;
        change(&mut config);
        Self::with(self.server, config)
    }

    fn with(server: Server, config: StreamableHttpServerConfig) -> Self {
        let served = server.clone();
        let new_handler = move || Ok(Handler::new(served.clone()));
        let rmcp = StreamableHttpService::new(new_handler, Arc::default(), config);
        Self { server, rmcp }
    }
}

/// The request's `Origin`, if it names the very host that the request was sent to.
fn own_origin<B>(request: &Request<B>) -> Option<&str> {
    let origin = request.headers().get(ORIGIN)?.to_str().ok()?;
    let host = match request.headers().get(HOST) {
        Some(host) => host.to_str().ok()?,
        // HTTP/2 has no `Host` header.
        None => request.uri().authority()?.as_str(),
    };
    (origin.split_once("://")?.1 == host).then_some(origin)
}

impl<B> Service<Request<B>> for HttpService
where
    B: http_body::Body<Data: Send + 'static, Error: Display> + Send + 'static,
{
    type Response = Response<BoxBody<Bytes, Infallible>>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let mut rmcp = self.rmcp.clone();
        // With no list of hosts, DNS rebinding could give any page the same origin as the server.
        if !rmcp.config.allowed_hosts.is_empty() {
            rmcp.config
                .allowed_origins
                .extend(own_origin(&request).map(String::from));
        }
        // rmcp acknowledges a subscription before the server has seen it. The response is held
        // back until it has, or a change made right after the acknowledgement could be missed.
        let method = request.headers().get("mcp-method");
        let subscribed = method
            .is_some_and(|it| it == "subscriptions/listen")
            .then(|| {
                let (subscribing, subscribed) = mpsc::channel(1);
                request.extensions_mut().insert(Subscribing(subscribing));
                subscribed
            });
        Box::pin(async move {
            let response = rmcp.handle(request).await;
            if let Some(mut subscribed) = subscribed {
                // This also ends when the request does, since that drops the sender.
                subscribed.recv().await;
            }
            Ok(response)
        })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService")
            .field("server", &self.server)
            .field("config", &self.rmcp.config)
            .finish()
    }
}
