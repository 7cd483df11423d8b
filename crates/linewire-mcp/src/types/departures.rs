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
    pub fn into_sentences(self) -> impl Iterator<Item = String> {
        self.tolerated.into_iter().chain(self.lost)
    }
}
