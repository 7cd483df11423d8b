//! What keeps a server connected.

use std::sync::Arc;

use linewire::{Child, Peer};

use super::lifecycle::Lifecycle;

/// Clients, calls and subscriptions share one. Dropping the last closes the connection.
pub(super) struct Owner {
    pub lifecycle: Arc<Lifecycle>,
    pub peer: Peer,
    /// The server, if this client launched it.
    pub child: Option<Arc<Child>>,
}

impl Owner {
    /// Starts the shutdown, and returns at once.
    pub fn close(&self) {
        self.lifecycle.close();
        self.peer.close();
        self.child.iter().for_each(|child| child.process().stop());
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.close();
    }
}
