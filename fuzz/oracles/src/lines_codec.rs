//! Someone else's framer on the public harness: tokio-util's `LinesCodec`. Copy this for your own.

use bytes::BytesMut;
use linewire_fuzz::{Case, Frame, Framer, Rules};
use tokio_util::codec::{Decoder, LinesCodec, LinesCodecError};

/// Checks one input.
pub fn run(data: &[u8]) {
    let case = Case::new(data);
    let framer = Adapter {
        codec: LinesCodec::new_with_max_length(case.limit()),
        buffer: BytesMut::new(),
    };
    let rules = Rules::new().strips_cr(true).requires_utf8(true);
    case.check(framer, rules).unwrap();
}

struct Adapter {
    codec: LinesCodec,
    buffer: BytesMut,
}

impl Framer for Adapter {
    fn feed(&mut self, bytes: &[u8], frames: &mut Vec<Frame>) {
        self.buffer.extend_from_slice(bytes);
        while let Some(outcome) = self.codec.decode(&mut self.buffer).transpose() {
            frames.push(frame(outcome));
        }
    }

    fn finish(&mut self, frames: &mut Vec<Frame>) {
        while let Some(outcome) = self.codec.decode_eof(&mut self.buffer).transpose() {
            frames.push(frame(outcome));
        }
    }
}

fn frame(outcome: Result<String, LinesCodecError>) -> Frame {
    match outcome {
        Ok(line) => Frame::Line(line.into_bytes()),
        Err(LinesCodecError::MaxLineLengthExceeded) => Frame::TooLong,
        Err(LinesCodecError::Io(_)) => Frame::NotUtf8,
    }
}
