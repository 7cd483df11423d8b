//! The codec, through `tokio_util`'s own framing.

use std::collections::BTreeMap;

use bytes::BytesMut;
use futures_util::StreamExt;
use linewire::Problem;
use linewire_core::{Cause, Frame};
use linewire_tokio::Codec;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{Decoder, Encoder, FramedRead};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

/// A message's length, or a bad line's problem, number and id.
type Seen = Result<usize, (Problem, u64, Option<u64>)>;

async fn read_all(input: &str, limit: usize, cut: usize) -> Vec<Seen> {
    let (mut writer, reader) = tokio::io::duplex(cut);
    let write = async move { writer.write_all(input.as_bytes()).await.unwrap() };
    let items =
        FramedRead::new(reader, Codec::new().line_limit(limit)).map(|item| match item.unwrap() {
            Ok(line) => {
                assert!(matches!(line.frame(), Frame::Message(_) | Frame::Batch(_)));
                Ok(line.bytes().len())
            }
            Err(bad) => Err((
                bad.diagnostic().problem(),
                bad.diagnostic().line(),
                bad.id().and_then(|id| id.as_u64()),
            )),
        });
    tokio::join!(write, items.collect()).1
}

fn request(len: usize) -> String {
    let empty = r#"{"jsonrpc":"2.0","method":"m","params":[""],"id":7}"#;
    empty.replace(r#""""#, &format!("\"{}\"", "x".repeat(len - empty.len())))
}

#[tokio::test]
async fn the_stream_goes_on_after_bad_and_oversized_lines() {
    for (limit, cut) in [(100, 1), (100, 4096), (200_000, 1000), (200_000, 1 << 20)] {
        let (exact, over, junk) = (request(limit), request(limit + 1), "x".repeat(2 * limit));
        let input = format!("oops\n\r\n{exact}\n{over}\n[{PING}]\n{junk}\n{PING}");
        let too_long = Problem::LineTooLong(limit);
        let expected = [
            Err((Problem::Invalid(Cause::NotJson), 1, None)),
            Ok(limit),
            Err((too_long, 4, None)),
            Err((too_long, 4, Some(7))),
            Ok(PING.len() + 2),
            Err((too_long, 6, None)),
            Ok(PING.len()),
        ];
        assert_eq!(read_all(&input, limit, cut).await, expected);
    }
}

#[tokio::test]
async fn a_message_cut_off_by_the_end_is_named() {
    assert_eq!(
        read_all(&PING[..30], 100, 100).await,
        [Err((Problem::CutOff, 1, Some(1)))]
    );
}

#[test]
fn an_endless_line_does_not_pile_up_in_the_framers_buffer() {
    let mut codec = Codec::new().line_limit(1000);
    let (mut buffer, mut errors) = (BytesMut::new(), 0);
    for _ in 0..100 {
        buffer.extend_from_slice(&[b'x'; 100_000]);
        while let Some(item) = codec.decode(&mut buffer).unwrap() {
            errors += usize::from(item.is_err());
        }
        assert!(buffer.is_empty());
    }
    assert_eq!(errors, 1);
}

#[test]
fn a_value_is_one_line_or_nothing() {
    let (mut codec, mut buffer) = (Codec::new(), BytesMut::new());
    codec.encode(json!({"a": "1\r\n2"}), &mut buffer).unwrap();
    codec
        .encode(
            ("fails halfway", BTreeMap::from([((1, 2), 3)])),
            &mut buffer,
        )
        .unwrap_err();
    codec.encode([1], &mut buffer).unwrap();
    assert_eq!(buffer, "{\"a\":\"1\\r\\n2\"}\n[1]\n");
}

#[cfg(unix)]
#[tokio::test]
async fn async_wires_carry_more_than_a_socket_holds() {
    use futures_util::SinkExt;
    use tokio_util::codec::FramedWrite;

    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    let (_unused, writer) = linewire_tokio::split(linewire::Wire::from_socket(near).unwrap());
    let (reader, _unused) = linewire_tokio::split(linewire::Wire::from_socket(far).unwrap());
    let message = json!({"jsonrpc": "2.0", "method": "m", "params": ["x".repeat(1 << 20)]});
    let write = async {
        let mut sink = FramedWrite::new(writer, Codec::new());
        for _ in 0..3 {
            sink.send(&message).await.unwrap();
        }
        SinkExt::<()>::close(&mut sink).await.unwrap();
    };
    let lines = FramedRead::new(reader, Codec::new()).map(|line| line.unwrap().unwrap());
    let ((), lines) = tokio::join!(write, lines.collect::<Vec<_>>());
    assert_eq!(lines.len(), 3);
    assert!(
        lines
            .iter()
            .all(|line| *line.bytes() == message.to_string())
    );
}

#[test]
fn a_strict_codec_refuses_a_malformed_payload_and_keeps_its_limit() {
    let malformed = r#"{"jsonrpc":"2.0","id":1,"method":"m","params":[[1,]]}"#;
    let problem = |mut codec: Codec| {
        let item = codec.decode(&mut BytesMut::from(&*format!("{malformed}\n")));
        Some(item.unwrap().unwrap().err()?.diagnostic().problem())
    };
    assert_eq!(problem(Codec::new()), None);
    let refused = Some(Problem::Invalid(Cause::MalformedPayload));
    assert_eq!(problem(Codec::new().strict(true).line_limit(99)), refused);
    let too_long = Some(Problem::LineTooLong(9));
    assert_eq!(problem(Codec::new().line_limit(9).strict(true)), too_long);
}
