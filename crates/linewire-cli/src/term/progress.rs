//! A progress bar on stderr.
//!
//! indicatif would link libm, which costs `linewire serve` 0.3 MiB of resident memory.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use console::{Term, truncate_str};

use super::{Paint, bytes, escape, write_stderr};

const BAR_WIDTH: usize = 28;
const SPINNER: [char; 8] = ['⠁', '⠂', '⠄', '⡀', '⢀', '⠠', '⠐', '⠈'];
const FRAME: Duration = Duration::from_millis(50);

/// A bar that is drawn only when stderr is a terminal, and is erased when dropped.
///
/// It starts no thread: it is redrawn when it is updated.
#[derive(Debug)]
pub struct Progress(RefCell<Bar>);

#[derive(Debug)]
struct Bar {
    terminal: Option<Term>,
    measure: Measure,
    done: u64,
    label: String,
    started: Instant,
    /// When it was drawn, if it is on the screen.
    drawn: Option<Instant>,
}

#[derive(Clone, Copy, Debug)]
enum Measure {
    Steps(u64),
    Bytes(Option<u64>),
    Fraction(f64),
    Time,
}

impl Progress {
    /// Work of `total` steps.
    pub fn steps(total: u64) -> Self {
        Self::new(Measure::Steps(total))
    }

    /// Work on `total` bytes, if that is known.
    pub fn bytes(total: Option<u64>) -> Self {
        Self::new(Measure::Bytes(total))
    }

    /// Work of unknown length.
    pub fn spinner() -> Self {
        Self::new(Measure::Time)
    }

    fn new(measure: Measure) -> Self {
        let terminal = Term::stderr();
        Self(RefCell::new(Bar {
            terminal: (terminal.is_term() && !console::is_dumb()).then_some(terminal),
            measure,
            done: 0,
            label: String::new(),
            started: Instant::now(),
            drawn: None,
        }))
    }

    /// Says how much is done.
    pub fn set(&self, done: u64) {
        let bar = &mut *self.0.borrow_mut();
        bar.done = done;
        bar.draw_if_due();
    }

    /// Counts one more step as done.
    pub fn step(&self) {
        let done = self.0.borrow().done;
        self.set(done + 1);
    }

    /// Turns into a bar that is filled to `fraction`, from 0 to 1.
    pub fn set_fraction(&self, fraction: f64) {
        self.0.borrow_mut().measure = Measure::Fraction(fraction);
    }

    /// Says what is being done, and turns a spinner. The text is escaped.
    pub fn label(&self, text: &str) {
        let bar = &mut *self.0.borrow_mut();
        bar.label = escape(text);
        bar.draw();
    }

    /// Erases the bar for good.
    pub fn clear(&self) {
        let bar = &mut *self.0.borrow_mut();
        bar.erase();
        bar.terminal = None;
    }

    /// Erases the bar while `print` runs. The next update draws it again.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.borrow_mut().erase();
        print()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Bar {
    fn draw_if_due(&mut self) {
        if self.drawn.is_none_or(|at| at.elapsed() >= FRAME) {
            self.draw();
        }
    }

    fn draw(&mut self) {
        if let Some(terminal) = &self.terminal {
            // A line that wraps could not be erased.
            let width = usize::from(terminal.size().1).saturating_sub(1);
            replace_line(terminal, &truncate_str(&self.line(), width, ""));
            self.drawn = Some(Instant::now());
        }
    }

    fn erase(&mut self) {
        if let (Some(terminal), Some(_)) = (&self.terminal, self.drawn.take()) {
            replace_line(terminal, "");
        }
    }

    fn line(&self) -> String {
        let (done, elapsed) = (self.done, self.started.elapsed());
        let share = |total: u64| Some(done as f64 / total as f64);
        let (fraction, figure) = match self.measure {
            Measure::Steps(total) => (share(total), format!("{done}/{total}")),
            Measure::Bytes(None) => (None, bytes(done)),
            Measure::Bytes(Some(all)) => (share(all), format!("{}/{}", bytes(done), bytes(all))),
            Measure::Fraction(it) => (Some(it), format!("{:3.0}%", it.clamp(0.0, 1.0) * 100.0)),
            Measure::Time => (None, format!("{}s", elapsed.as_secs())),
        };
        let (lit, unlit) = match fraction {
            Some(fraction) => {
                let cells = ((fraction * BAR_WIDTH as f64) as usize).min(BAR_WIDTH);
                ("━".repeat(cells), "─".repeat(BAR_WIDTH - cells))
            }
            None => {
                let turn = (elapsed.as_millis() / 100) as usize;
                (SPINNER[turn % SPINNER.len()].into(), String::new())
            }
        };
        format!("{}{} {figure} {}", lit.accent(), unlit.dim(), self.label)
    }
}

fn replace_line(terminal: &Term, text: &str) {
    // There is nowhere left to report a failure.
    let _ = terminal.clear_line();
    write_stderr(format_args!("{text}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(progress: &Progress) -> String {
        console::strip_ansi_codes(&progress.0.borrow().line()).into_owned()
    }

    #[test]
    fn the_bar_keeps_its_width_whatever_is_reported() {
        let progress = Progress::steps(4);
        progress.clear();
        progress.step();
        progress.label("a\u{1b}[2Jb");
        let bar = |lit| "━".repeat(lit) + &"─".repeat(BAR_WIDTH - lit);
        assert_eq!(shown(&progress), bar(7) + r" 1/4 a\u{1b}[2Jb");
        for (fraction, lit, figure) in [(-3.0, 0, "  0%"), (0.5, 14, " 50%"), (1e300, 28, "100%")] {
            progress.set_fraction(fraction);
            assert!(shown(&progress).starts_with(&format!("{} {figure}", bar(lit))));
        }
    }
}
