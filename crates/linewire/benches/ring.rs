//! The double-mapped ring beside the plain one: `cargo bench -p linewire --bench ring`.
//!
//! The source copies from memory, as a `read` of a pipe would, but makes no system call.

use std::hint::black_box;
use std::time::Instant;

use linewire::Kernel;
use linewire::reader::LineReader;

const RING: usize = 64 << 10;
const ROUNDS: usize = 31;

type Make = fn(usize, usize, Kernel) -> LineReader;

/// The median of the times that `work` reports with a mapped ring and a plain one, interleaved.
fn compare(mut work: impl FnMut(Make) -> f64) -> [f64; 2] {
    let rounds = [(); ROUNDS].map(|()| [work(LineReader::new), work(LineReader::plain)]);
    [0, 1].map(|side| {
        let mut times = rounds.map(|round| round[side]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

fn read_all(reader: &mut LineReader, input: &[u8], read_size: usize) {
    for mut chunk in input.chunks(read_size) {
        while !chunk.is_empty() {
            reader.read_from(&mut chunk).expect("memory can be read");
            while let Some(item) = reader.next_item() {
                black_box(&item);
            }
        }
    }
}

fn main() {
    assert!(
        LineReader::new(RING, RING, Kernel::detect()).is_mirrored(),
        "this system does not map the ring"
    );
    println!("line bytes  read bytes  mapped ns/line  plain ns/line");
    for mean in [200, 4096, 30_000] {
        let lengths = (0..(1 << 20) / mean).map(|n| mean / 2 + n * 7919 % mean);
        let lines: Vec<_> = lengths
            .map(|len| format!("{{{}}}\n", "x".repeat(len)))
            .collect();
        let input = lines.concat();
        for read_size in [4096, RING] {
            let [mapped, plain] = compare(|make| {
                let mut reader = make(RING, 64 << 20, Kernel::detect());
                read_all(&mut reader, input.as_bytes(), read_size);
                let start = Instant::now();
                (0..8).for_each(|_| read_all(&mut reader, input.as_bytes(), read_size));
                start.elapsed().as_secs_f64() * 1e9 / (8 * lines.len()) as f64
            });
            println!("{mean:10}  {read_size:10}  {mapped:14.1}  {plain:13.1}");
        }
    }
    let [mapped, plain] = compare(|make| {
        let start = Instant::now();
        read_all(&mut make(RING, 64 << 20, Kernel::detect()), b"{}\n", RING);
        start.elapsed().as_secs_f64() * 1e6
    });
    println!(
        "creating a reader, one line, and dropping it: mapped {mapped:.1} µs, plain {plain:.1} µs"
    );
}
