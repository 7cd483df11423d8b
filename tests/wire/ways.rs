//! Runs one input through a connection in many ways, which must all come to the same.

use fastrand::Rng;
use linewire::{Config, Kernel};
use linewire_tests::message::{ping, result};

use crate::rig::{End, GOOD, Outcome, Rig, Side};

pub const PAGE: usize = 4096;
/// The length of a line of padding, which no limit in a test refuses.
const BLANK_LINE: usize = 48;
/// Longer inputs are not sent a byte at a time.
const LONGEST_TRICKLE: usize = 300_000;

/// How an input reaches the connection.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    Whole,
    Writes(usize),
    /// With any kernel and ring, any cuts and short writes, and the ring's end inside the input.
    Seeded(u64),
}

pub struct Setup {
    side: Side,
    config: Config,
    ring_size: Option<usize>,
    at_eof: bool,
}

impl Side {
    pub fn with(self, config: Config) -> Setup {
        Setup {
            side: self,
            config,
            ring_size: None,
            at_eof: false,
        }
    }

    /// See [`Setup::run`].
    #[track_caller]
    pub fn run(self, input: impl AsRef<[u8]>) -> Outcome {
        self.with(Config::new()).run(input)
    }
}

impl Setup {
    pub fn ring_size(self, size: usize) -> Self {
        Self {
            ring_size: Some(size),
            ..self
        }
    }

    /// The input ends with the case, and the good message comes before it.
    pub fn at_eof(self) -> Self {
        Self {
            at_eof: true,
            ..self
        }
    }

    /// Sends `input`, an LF and a good message in every way, and leaves the input open. It checks
    /// that the good message is served, and gives what `input` alone caused.
    #[track_caller]
    pub fn run(&self, input: impl AsRef<[u8]>) -> Outcome {
        let input = input.as_ref();
        let whole = self.run_one_way(input, Way::Whole);
        let trickle = Way::Writes(if input.len() > LONGEST_TRICKLE {
            PAGE
        } else {
            1
        });
        let seeds = if input.len() > LONGEST_TRICKLE { 2 } else { 8 };
        let seeded = (0..seeds).map(|seed| Way::Seeded(seed + 8 * input.len() as u64));
        for way in seeded.chain([trickle]) {
            let cut = self.run_one_way(input, way);
            let (cut_text, whole_text) = (|| format!("{cut:?}"), || format!("{whole:?}"));
            assert!(
                cut == whole,
                "{way:?}: {:.2000}\nWhole: {:.2000}",
                cut_text(),
                whole_text()
            );
        }
        whole
    }

    #[track_caller]
    pub fn run_one_way(&self, input: &[u8], way: Way) -> Outcome {
        let good = match self.side {
            Side::Server => ping(GOOD),
            Side::Client => result(GOOD, "0"),
        };
        let stream = if self.at_eof {
            [good.as_bytes(), b"\n", input].concat()
        } else {
            [input, b"\n", good.as_bytes(), b"\n"].concat()
        };
        let config = self
            .ring_size
            .into_iter()
            .fold(self.config.clone(), Config::ring_size);
        let (mut rig, padding) = match way {
            Way::Seeded(seed) => self.feed_seeded(config, &stream, Rng::with_seed(seed)),
            Way::Whole | Way::Writes(_) => {
                let mut rig = Rig::new(self.side, config);
                let size = if let Way::Writes(size) = way {
                    size
                } else {
                    usize::MAX
                };
                stream.chunks(size).for_each(|write| rig.feed(write));
                (rig, 0)
            }
        };
        if self.at_eof {
            rig.end_input();
        }
        let mut outcome = rig.outcome();
        for report in &mut outcome.diagnostics {
            report.line -= padding.div_ceil(BLANK_LINE) as u64;
            report.offset -= padding as u64;
        }
        self.take_good(&mut outcome, way);
        outcome
    }

    /// Gives the rig, and the length of the blank lines that it was sent first.
    fn feed_seeded(&self, config: Config, stream: &[u8], mut random: Rng) -> (Rig, usize) {
        let kernels: Vec<_> = Kernel::available().collect();
        let ring_size = self.ring_size.unwrap_or(PAGE << random.u8(..3));
        let config = config
            .kernel(random.choice(kernels).unwrap())
            .ring_size(ring_size);
        let mut rig = Rig::new(self.side, config);
        let smallest = 1 + stream.len() / 2000;
        rig.shorten_writes(smallest << random.u8(..12));
        // An empty ring starts again at its front, so the padding brings a first piece along.
        let before_wrap = random.usize(1..=stream.len().min(ring_size - 1));
        let (first, mut rest) = stream.split_at(random.usize(1..=before_wrap));
        let padding = blank_lines(ring_size - before_wrap);
        rig.feed(&[&padding, first].concat());
        while !rest.is_empty() {
            let longest = smallest << random.u8(..14);
            rig.feed(
                rest.split_off(..random.usize(1..=longest).min(rest.len()))
                    .unwrap(),
            );
        }
        (rig, padding.len())
    }

    #[track_caller]
    fn take_good(&self, outcome: &mut Outcome, way: Way) {
        let place = |len: usize| {
            assert!(len > 0, "{way:?}: the good message was not served");
            if self.at_eof { 0 } else { len - 1 }
        };
        if self.side == Side::Server {
            let line = outcome.lines.remove(place(outcome.lines.len()));
            assert_eq!(line, result(GOOD, r#""pong""#), "{way:?}");
            outcome.dispatched.remove(place(outcome.dispatched.len()));
        } else {
            let ended = outcome.ended.remove(place(outcome.ended.len()));
            assert_eq!(ended, (GOOD, End::Result("0".into())), "{way:?}");
            outcome
                .ended
                .retain(|(_, end)| !self.at_eof || *end != End::Closed);
        }
    }
}

fn blank_lines(len: usize) -> Vec<u8> {
    (0..len)
        .rev()
        .map(|left| if left % BLANK_LINE == 0 { b'\n' } else { b' ' })
        .collect()
}
