//! A stdio server on the core alone, in fixed memory. It answers each request with its params.

use std::io::{self, Read, Write};

use linewire_core::{
    Encoder, ErrorId, Frame, Id, IdScanner, Intent, Message, Parser, Piece, SliceSink, Splitter,
};
use serde::Serialize;

const RING_SIZE: usize = 64 * 1024;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

#[derive(Serialize)]
struct Failure<M> {
    code: i32,
    message: M,
}

struct Server {
    parser: Parser,
    encoder: Encoder,
    /// Room for one reply, which is at most a line and an error message.
    reply: [u8; RING_SIZE + 1024],
    /// Set while a line that outgrew the ring is being dropped.
    dropped: Option<IdScanner>,
}

impl Server {
    fn take(&mut self, piece: Piece<'_>) -> io::Result<()> {
        match (piece, self.dropped.take()) {
            (Piece::Line(line), None) => self.answer(line),
            (Piece::Partial(part), scanner) => {
                let scanner = scanner.unwrap_or(IdScanner::new(self.parser.kernel()));
                self.dropped.insert(scanner).feed(part);
                Ok(())
            }
            (Piece::Line(end), Some(mut scanner)) => {
                scanner.feed(end);
                match scanner.intent() {
                    Intent::Response | Intent::Notification => Ok(()),
                    _ => self.fail(
                        scanner.request_id(),
                        INVALID_REQUEST,
                        "the line is too long",
                    ),
                }
            }
        }
    }

    fn answer(&mut self, line: &[u8]) -> io::Result<()> {
        match self.parser.parse(line) {
            Ok(Frame::Message(Message::Request { id, params, .. })) => {
                let mut sink = SliceSink::new(&mut self.reply);
                match self.encoder.result(&mut sink, id, &params) {
                    Ok(()) => io::stdout().write_all(sink.written()),
                    Err(error) => self.fail(Some(id), PARSE_ERROR, format_args!("{error}")),
                }
            }
            Ok(Frame::Batch(_)) => self.fail(None, INVALID_REQUEST, "batches are not served"),
            Ok(_) => Ok(()),
            Err(invalid) => {
                let id = invalid.request_id();
                match (invalid.intent(), invalid.cause().is_syntax()) {
                    (Intent::Response, _) | (Intent::Notification, false) => Ok(()),
                    (_, true) => self.fail(id, PARSE_ERROR, format_args!("{invalid}")),
                    (_, false) => self.fail(id, INVALID_REQUEST, format_args!("{invalid}")),
                }
            }
        }
    }

    fn fail(&mut self, id: Option<Id<'_>>, code: i32, message: impl Serialize) -> io::Result<()> {
        let mut sink = SliceSink::new(&mut self.reply);
        let id = id.map_or(ErrorId::Null, ErrorId::Known);
        let encoded = self
            .encoder
            .error(&mut sink, id, &Failure { code, message });
        encoded.map_err(io::Error::other)?;
        io::stdout().write_all(sink.written())
    }
}

fn main() -> io::Result<()> {
    let mut splitter = Splitter::new([0; RING_SIZE]);
    let mut server = Server {
        parser: Parser::default(),
        encoder: Encoder::default(),
        reply: [0; _],
        dropped: None,
    };
    loop {
        match io::stdin().read(splitter.spare()) {
            Ok(0) => return server.take(Piece::Line(splitter.take_rest())),
            Ok(count) => splitter.commit(count),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        while let Some(piece) = splitter.next_piece() {
            server.take(piece)?;
        }
    }
}
