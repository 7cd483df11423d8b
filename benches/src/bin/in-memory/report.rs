//! The results, as JSON or as a table.

use std::fmt;

use linewire_core::Kernel;
use serde::Serialize;

use crate::runner::Entry;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    kernel: &'static str,
    rounds: u32,
    shapes: Vec<ShapeReport>,
}

impl Report {
    pub fn new(kernel: Kernel, rounds: u32, shapes: Vec<ShapeReport>) -> Self {
        Self {
            version: FORMAT_VERSION,
            kernel: kernel.name(),
            rounds,
            shapes,
        }
    }
}

#[derive(Serialize)]
pub struct ShapeReport {
    pub name: String,
    pub bytes: usize,
    pub lines: usize,
    pub lines_left_out: usize,
    pub contenders: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    entry: Entry,
    bytes_per_second: Spread,
}

#[derive(Serialize)]
struct Spread {
    median: f64,
    min: f64,
    max: f64,
}

impl Row {
    /// There must be at least one speed.
    pub fn new((entry, mut speeds): (Entry, Vec<f64>)) -> Self {
        speeds.sort_by(f64::total_cmp);
        let last = speeds.len() - 1;
        let median = speeds[last / 2].midpoint(speeds[speeds.len() / 2]);
        Self {
            entry,
            bytes_per_second: Spread {
                median,
                min: speeds[0],
                max: speeds[last],
            },
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "kernel {}, median (least to most) of {} rounds",
            self.kernel, self.rounds
        )?;
        for shape in &self.shapes {
            let ShapeReport {
                name,
                bytes,
                lines,
                lines_left_out,
                contenders,
            } = shape;
            writeln!(
                f,
                "\n{name}: {lines} lines, {bytes} bytes, {lines_left_out} lines left out"
            )?;
            let first = &contenders[0];
            for row in contenders {
                let Spread { median, min, max } = row.bytes_per_second;
                let ratio = first.bytes_per_second.median / median;
                let [median, min, max] = [median, min, max].map(|speed| speed / 1e9);
                let (name, first) = (&row.entry.name, &first.entry.name);
                writeln!(
                    f,
                    "  {name:<20}{median:6.2} GB/s ({min:5.2} to {max:5.2})  {first} is {ratio:5.2}x"
                )?;
            }
        }
        Ok(())
    }
}
