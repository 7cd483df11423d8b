//! rmcp's own codec, held to the model of `linewire-fuzz`.

use linewire_fuzz::{Frame, Framer, Rules};
use rmcp::transport::async_rw::{JsonRpcMessageCodec, JsonRpcMessageCodecError};
use serde_json::value::RawValue;
use tokio_util::bytes::BytesMut;
use tokio_util::codec::Decoder;

struct Codec(JsonRpcMessageCodec<Box<RawValue>>, BytesMut);

impl Framer for Codec {
    fn feed(&mut self, bytes: &[u8], frames: &mut Vec<Frame>) {
        self.1.extend_from_slice(bytes);
        frames.extend(std::iter::from_fn(|| frame(self.0.decode(&mut self.1))));
    }

    fn finish(&mut self, frames: &mut Vec<Frame>) {
        frames.extend(std::iter::from_fn(|| frame(self.0.decode_eof(&mut self.1))));
    }
}

fn frame(outcome: Result<Option<Box<RawValue>>, JsonRpcMessageCodecError>) -> Option<Frame> {
    match outcome {
        Ok(value) => value.map(|value| Frame::Line(value.get().into())),
        Err(JsonRpcMessageCodecError::MaxLineLengthExceeded) => Some(Frame::TooLong),
        Err(_) => Some(Frame::NotJson),
    }
}

#[test]
fn the_codec_of_rmcp_follows_the_model() {
    let rules = Rules::new().strips_cr(true).requires_json(true);
    linewire_fuzz::test_framer(rules, |limit| {
        let codec = JsonRpcMessageCodec::new_with_max_length(limit);
        Codec(codec, BytesMut::new())
    });
}
