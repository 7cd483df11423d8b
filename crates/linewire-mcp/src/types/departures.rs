//! Where a peer's message departs from the specification, though it can still be read.

/// What a reader noticed. It grows with the kinds of departure, never with the message.
#[derive(Debug, Default)]
pub(crate) struct Departures {
    /// One sentence for each thing that was put right.
    pub tolerated: Vec<String>,
    /// Says which entries of a list were left out, and why.
    pub lost: Option<String>,
}

impl Departures {
    pub fn sentences(&self) -> impl Iterator<Item = &String> {
        self.tolerated.iter().chain(&self.lost)
    }

    /// Takes an optional member that could not be read as absent.
    pub fn absent_if_unreadable<T>(
        &mut self,
        key: &str,
        read: Option<Result<T, impl std::fmt::Display>>,
    ) -> Option<T> {
        let note = |cause| {
            self.tolerated
                .push(format!("`{key}` was read as absent: {cause}"))
        };
        read?.map_err(note).ok()
    }
}
