//! The checks. Each file is one group, with its table first.
//!
//! A check can be a breach only if a conforming client could send what it sends and the
//! specification demands the outcome. All else is fragility.

mod bad_input;
mod check;
mod eras;
mod expect;
mod features;
mod framing;
mod messages;
mod output;
mod process;
mod tools;

pub use self::check::{Check, Needs, Test};
pub use self::eras::shake_hands;
pub use self::tools::find_tool;

/// In the order of running. Output is last, since it judges what the others provoked.
static GROUPS: [(&str, &[Check]); 8] = [
    ("Eras", eras::CHECKS),
    ("Features", features::CHECKS),
    ("Tools", tools::CHECKS),
    ("Messages", messages::CHECKS),
    ("Framing", framing::CHECKS),
    ("Bad input", bad_input::CHECKS),
    ("Process", process::CHECKS),
    ("Output", output::CHECKS),
];

pub fn all() -> impl Iterator<Item = &'static Check> {
    GROUPS.iter().flat_map(|(_, checks)| *checks)
}

/// The name of a check's group. The check that `--fuzz` runs is in none of the tables.
pub fn group(check: &Check) -> &'static str {
    let mut groups = GROUPS.iter();
    let found = groups.find(|(_, checks)| checks.iter().any(|other| other.name == check.name));
    found.map_or("Fuzzing", |(name, _)| name)
}
