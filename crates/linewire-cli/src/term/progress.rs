//! A progress bar on stderr.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::escape;

/// A bar that is drawn only when stderr is a terminal, and is erased when dropped.
///
/// It starts no thread: it is redrawn when it is updated.
#[derive(Debug)]
pub struct Progress(ProgressBar);

impl Progress {
    /// Work of `total` steps.
    pub fn steps(total: u64) -> Self {
        Self::new(total, "{bar:28.cyan/dim} {pos}/{len} {wide_msg}")
    }

    /// Work on `total` bytes, if that is known.
    pub fn bytes(total: Option<u64>) -> Self {
        match total {
            Some(total) => Self::new(total, "{bar:28.cyan/dim} {bytes}/{total_bytes} {wide_msg}"),
            None => Self::new(0, "{spinner:.cyan} {bytes} {wide_msg}"),
        }
    }

    /// Work of unknown length.
    pub fn spinner() -> Self {
        Self::new(0, "{spinner:.cyan} {elapsed:.dim} {wide_msg}")
    }

    fn new(total: u64, template: &str) -> Self {
        let bar = ProgressBar::new(total).with_finish(ProgressFinish::AndClear);
        Self(bar.with_style(style(template)))
    }

    /// Says how much is done.
    pub fn set(&self, done: u64) {
        self.0.set_position(done);
    }

    /// Counts one more step as done.
    pub fn step(&self) {
        self.0.inc(1);
    }

    /// Turns into a bar that is filled to `fraction`, from 0 to 1.
    pub fn set_fraction(&self, fraction: f64) {
        self.0
            .set_style(style("{bar:28.cyan/dim} {percent:>3}% {wide_msg}"));
        self.0.update(|state| {
            state.set_len(1000);
            state.set_pos((fraction.clamp(0.0, 1.0) * 1000.0) as u64);
        });
    }

    /// Says what is being done. The text is escaped.
    pub fn label(&self, text: &str) {
        self.0.set_message(escape(text));
    }

    /// Redraws, which turns a spinner.
    pub fn tick(&self) {
        self.0.tick();
    }

    /// Erases the bar for good.
    pub fn clear(&self) {
        self.0.finish_and_clear();
        self.0.set_draw_target(ProgressDrawTarget::hidden());
    }

    /// Hides the bar while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .expect("the templates are constants")
        .progress_chars("━╸─")
}
