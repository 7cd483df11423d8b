//! Replays the seeds and every past finding, and tries seeded random inputs, with no fuzzer.

use std::path::Path;
use std::{fs, panic};

use linewire_oracles::TARGETS;

const RANDOM_INPUTS: usize = 400;

fn saved(folder: &str, target: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(folder)
        .join(target);
    if !folder.exists() {
        return Vec::new();
    }
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut inputs = Vec::from_iter(paths.map(|path| fs::read(path).unwrap()));
    inputs.sort();
    inputs
}

fn replay(target: &str) {
    let (_, oracle) = TARGETS
        .into_iter()
        .find(|(name, _)| *name == target)
        .unwrap();
    let check = |data: &[u8]| {
        let passed = panic::catch_unwind(|| oracle(data)).is_ok();
        assert!(passed, "{target} failed on b\"{}\"", data.escape_ascii());
    };
    let seeds = saved("seeds", target);
    assert!(!seeds.is_empty(), "{target} has no seeds");
    seeds
        .iter()
        .chain(&saved("findings", target))
        .for_each(|data| check(data));

    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..RANDOM_INPUTS {
        let mut data = vec![0; random.usize(..400)];
        random.fill(&mut data);
        if random.u8(..4) == 0 {
            data.clone_from(&seeds[random.usize(..seeds.len())]);
            let at = random.usize(..data.len());
            data[at] = random.u8(..);
        }
        check(&data);
    }
}

macro_rules! targets {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            replay(stringify!($name));
        }
    )*};
}

targets!(codec connection envelope lines_codec mcp splitter);
