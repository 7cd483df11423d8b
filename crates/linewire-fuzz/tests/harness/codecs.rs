//! Other projects' codecs, through one adapter for any tokio-util `Decoder`.

use bytes::BytesMut;
use linewire_fuzz::{Frame, Framer, Rules, test_framer};
use rmcp::transport::async_rw::{JsonRpcMessageCodec, JsonRpcMessageCodecError};
use serde_json::value::RawValue;
use tokio_util::codec::{Decoder, LinesCodec, LinesCodecError};

struct Adapter<D: Decoder> {
    codec: D,
    buffer: BytesMut,
    to_frame: fn(Result<D::Item, D::Error>) -> Frame,
}

impl<D: Decoder> Framer for Adapter<D> {
    fn feed(&mut self, bytes: &[u8], frames: &mut Vec<Frame>) {
        self.buffer.extend_from_slice(bytes);
        frames.extend(
            std::iter::from_fn(|| self.codec.decode(&mut self.buffer).transpose())
                .map(self.to_frame),
        );
    }

    fn finish(&mut self, frames: &mut Vec<Frame>) {
        frames.extend(
            std::iter::from_fn(|| self.codec.decode_eof(&mut self.buffer).transpose())
                .map(self.to_frame),
        );
    }
}

#[test]
fn the_lines_codec_of_tokio_util_passes() {
    test_framer(Rules::new().strips_cr(true).requires_utf8(true), |limit| {
        Adapter {
            codec: LinesCodec::new_with_max_length(limit),
            buffer: BytesMut::new(),
            to_frame: |outcome| match outcome {
                Ok(line) => Frame::Line(line.into()),
                Err(LinesCodecError::MaxLineLengthExceeded) => Frame::TooLong,
                Err(LinesCodecError::Io(_)) => Frame::NotUtf8,
            },
        }
    });
}

#[test]
fn the_message_codec_of_rmcp_passes() {
    test_framer(Rules::new().strips_cr(true).requires_json(true), |limit| {
        Adapter {
            codec: JsonRpcMessageCodec::<Box<RawValue>>::new_with_max_length(limit),
            buffer: BytesMut::new(),
            to_frame: |outcome| match outcome {
                Ok(json) => Frame::Line(json.get().into()),
                Err(JsonRpcMessageCodecError::MaxLineLengthExceeded) => Frame::TooLong,
                Err(_) => Frame::NotJson,
            },
        }
    });
}
