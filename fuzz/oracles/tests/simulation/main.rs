//! A deterministic simulation of the real MCP client and server, in memory and on one thread.
//!
//! A seed decides the limits and every step of the `world`. Each `end` is a connection between two
//! `pipe`s. The `host` makes calls with the client, the server runs the `tools`, and all of them
//! write what they do into the `ledger`, which holds the rules. See docs/fuzzing.md.

mod end;
mod host;
mod ledger;
mod pipe;
mod tools;
mod world;

use std::collections::BTreeSet;
use std::ops::Range;

const USUAL_SEEDS: Range<u64> = 0..300;
/// How many of its last events a failed run shows. A seed that is run alone shows them all.
const SHOWN_EVENTS: usize = 120;

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("LINEWIRE_SEEDS").ok()?;
    let (start, end) = text.split_once("..").unwrap_or_default();
    let range = start.parse().and_then(|start| Ok(start..end.parse()?));
    Some(range.expect("LINEWIRE_SEEDS must be a range such as 0..1000"))
}

#[test]
fn every_rule_holds_under_every_schedule() {
    let mut reached = BTreeSet::new();
    for seed in chosen_seeds().unwrap_or(USUAL_SEEDS) {
        let mut run = world::run(seed);
        if let Some(fault) = run.fault {
            let is_alone = chosen_seeds().is_some_and(|seeds| seeds.end - seeds.start == 1);
            let skipped = if is_alone {
                0
            } else {
                run.events.len().saturating_sub(SHOWN_EVENTS)
            };
            let events = run.events[skipped..].join("\n");
            panic!(
                "{events}\n\n{fault}\nTo repeat this, set LINEWIRE_SEEDS={seed}..{}",
                seed + 1
            );
        }
        reached.append(&mut run.reached);
    }
    // A schedule that never gets to these would pass for no good reason.
    if chosen_seeds().is_none() {
        let missed = Vec::from_iter(
            ledger::SITUATIONS
                .iter()
                .filter(|name| !reached.contains(*name)),
        );
        assert!(missed.is_empty(), "no seed reached {missed:?}");
    }
}

#[test]
fn a_seed_repeats_its_run_exactly() {
    for seed in 0..20 {
        let (first, second) = (world::run(seed).events, world::run(seed).events);
        let difference = first.iter().zip(&second).find(|(a, b)| a != b);
        assert_eq!(
            (difference, first.len()),
            (None, second.len()),
            "seed {seed}"
        );
    }
}
