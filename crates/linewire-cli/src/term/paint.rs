//! The palette, named by meaning.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

/// A value in a style. Width and alignment apply to the value, not to the colour codes.
#[derive(Clone, Copy, Debug)]
pub struct Painted<T>(Style, T);

impl<T: Display> Display for Painted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.1.fmt(f)?;
        write!(f, "{:#}", self.0)
    }
}

/// Styles for anything printable: `outln!("{}", "pass".good())`.
pub trait Paint: Display + Sized {
    /// Success.
    fn good(self) -> Painted<Self> {
        Painted(AnsiColor::Green.on_default(), self)
    }

    /// Failure.
    fn bad(self) -> Painted<Self> {
        Painted(AnsiColor::Red.on_default().bold(), self)
    }

    /// Something to look at.
    fn warn(self) -> Painted<Self> {
        Painted(AnsiColor::Yellow.on_default(), self)
    }

    /// A name or a key.
    fn accent(self) -> Painted<Self> {
        Painted(AnsiColor::Cyan.on_default(), self)
    }

    /// A heading.
    fn bold(self) -> Painted<Self> {
        Painted(Style::new().bold(), self)
    }

    /// An aside.
    fn dim(self) -> Painted<Self> {
        Painted(Style::new().dimmed(), self)
    }
}

impl<T: Display> Paint for T {}
