//! Writes messages as lines.

mod error;
mod output;
mod sink;
mod value;

pub use error::EncodeError;
pub use sink::{Sink, SliceSink};

use serde::Serialize;

use crate::id::Id;
use crate::simd::Kernel;
use error::Reason;
use output::Output;
use value::{Shape, write_value};

/// The id of an error reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorId<'a> {
    /// The request's id.
    Known(Id<'a>),
    /// `"id":null`, which is how JSON-RPC says that the id could not be read.
    Null,
    /// No id member, which is how later MCP revisions say it.
    Absent,
}

/// Writes JSON-RPC messages from serde values, as serde_json would write them. NaN and
/// infinity are the exception: they are refused with their path, where serde_json writes `null`.
///
/// Each call writes one whole line with its LF, or nothing: also when the sink is full, or a
/// `Serialize` impl fails, ignores an error, or panics.
///
/// ```
/// use linewire_core::{Encoder, SliceSink};
///
/// let mut buffer = [0; 256];
/// let mut sink = SliceSink::new(&mut buffer);
/// Encoder::default().notification(&mut sink, "log", &["two\nlines"])?;
/// let line = r#"{"jsonrpc":"2.0","method":"log","params":["two\nlines"]}"#;
/// assert_eq!(sink.written(), format!("{line}\n").as_bytes());
/// # Ok::<(), linewire_core::EncodeError>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Encoder {
    kernel: Kernel,
}

const BEFORE_ID: &[u8] = br#"{"jsonrpc":"2.0","id":"#;
const END: &[u8] = b"}\n";

impl Encoder {
    /// An encoder that runs on `kernel`.
    pub const fn new(kernel: Kernel) -> Self {
        Self { kernel }
    }

    /// Writes a request. Params that encode to `null`, such as `()`, are left out.
    ///
    /// # Errors
    /// If the sink is full, or the params fail to serialize or are no object, array or `null`.
    pub fn request(
        &self,
        sink: &mut impl Sink,
        id: Id<'_>,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), EncodeError> {
        self.all_or_nothing(sink, |mut out| {
            out.write(BEFORE_ID)?;
            out.sink.put(id.text().as_bytes())?;
            out.write(br#","method":"#)?;
            finish_call(out, method, params)
        })
    }

    /// Writes a notification, with params as in [`request`](Self::request).
    ///
    /// # Errors
    /// As for [`request`](Self::request).
    pub fn notification(
        &self,
        sink: &mut impl Sink,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), EncodeError> {
        self.all_or_nothing(sink, |mut out| {
            out.write(br#"{"jsonrpc":"2.0","method":"#)?;
            finish_call(out, method, params)
        })
    }

    /// Writes the reply to a request that succeeded.
    ///
    /// # Errors
    /// If the sink is full, or the result fails to serialize.
    pub fn result(
        &self,
        sink: &mut impl Sink,
        id: Id<'_>,
        result: &(impl Serialize + ?Sized),
    ) -> Result<(), EncodeError> {
        self.all_or_nothing(sink, |mut out| {
            out.write(BEFORE_ID)?;
            out.sink.put(id.text().as_bytes())?;
            out.write(br#","result":"#)?;
            write_value(&mut out, result)?;
            Ok(out.write(END)?)
        })
    }

    /// Writes the reply to a request that failed. `error` is the object with the code and message.
    ///
    /// # Errors
    /// If the sink is full, or the error fails to serialize.
    pub fn error(
        &self,
        sink: &mut impl Sink,
        id: ErrorId<'_>,
        error: &(impl Serialize + ?Sized),
    ) -> Result<(), EncodeError> {
        self.all_or_nothing(sink, |mut out| {
            match id {
                ErrorId::Known(id) => {
                    out.write(BEFORE_ID)?;
                    out.sink.put(id.text().as_bytes())?;
                }
                ErrorId::Null => out.write(br#"{"jsonrpc":"2.0","id":null"#)?,
                ErrorId::Absent => out.write(br#"{"jsonrpc":"2.0""#)?,
            }
            out.write(br#","error":"#)?;
            write_value(&mut out, error)?;
            Ok(out.write(END)?)
        })
    }

    /// Writes one value with no CR or LF in it or after it, or nothing.
    ///
    /// # Errors
    /// If the sink is full, or the value fails to serialize.
    pub fn value(
        &self,
        sink: &mut impl Sink,
        value: &(impl Serialize + ?Sized),
    ) -> Result<(), EncodeError> {
        self.all_or_nothing(sink, |mut out| write_value(&mut out, value).map(drop))
    }

    /// Writes `text` as a JSON string, or nothing. It must be UTF-8, as all that this encoder
    /// writes is, and is not checked again.
    #[doc(hidden)]
    pub fn quoted(&self, sink: &mut impl Sink, text: &[u8]) -> Result<(), EncodeError> {
        debug_assert!(core::str::from_utf8(text).is_ok());
        self.all_or_nothing(sink, |out| Ok(out.string(text)?))
    }

    #[inline]
    fn all_or_nothing<S: Sink>(
        &self,
        sink: &mut S,
        write: impl FnOnce(Output<'_, S>) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        let rollback = Rollback {
            position: sink.position(),
            sink,
        };
        write(Output {
            sink: rollback.sink,
            kernel: self.kernel,
        })?;
        core::mem::forget(rollback);
        Ok(())
    }
}

fn finish_call(
    mut out: Output<'_, impl Sink>,
    method: &str,
    params: &(impl Serialize + ?Sized),
) -> Result<(), EncodeError> {
    out.reborrow().string(method.as_bytes())?;
    let before_params = out.sink.position();
    out.write(br#","params":"#)?;
    match write_value(&mut out, params)? {
        Shape::Container => {}
        Shape::Null => out.sink.truncate(before_params),
        Shape::Scalar => return Err(Reason::ScalarParams.into()),
    }
    Ok(out.write(END)?)
}

/// Takes back an unfinished line, on an error or a panic.
struct Rollback<'a, S: Sink> {
    sink: &'a mut S,
    position: usize,
}

impl<S: Sink> Drop for Rollback<'_, S> {
    fn drop(&mut self) {
        self.sink.truncate(self.position);
    }
}
