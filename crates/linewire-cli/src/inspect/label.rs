//! Reads what a log says beside a message: who sent it, and when.

use std::time::UNIX_EPOCH;

use linewire_core::Raw;

use super::roles::Side;
use crate::json::wording;

/// What a label says of a message's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    From(Side),
    /// The log's writer, who may be either side, sent the message.
    Sent,
    Received,
    Stderr,
}

/// The direction that the last words of a label give, as in `[editor -> server]` or `recv:`.
pub fn direction(label: &str) -> Option<Direction> {
    const SPELLINGS: [(&str, &str); 12] = [
        ("->", " to "),
        ("=>", " to "),
        ("→", " to "),
        (">", " to "),
        ("-to-", " to "),
        ("<-", " from "),
        ("←", " from "),
        ("<", " from "),
        (" from-", " from "),
        (" to-", " to "),
        ("c2s", "client"),
        ("s2c", "server"),
    ];
    const FILLERS: [&str; 10] = [
        "",
        "message",
        "request",
        "response",
        "notification",
        "line",
        "data",
        "json",
        "raw",
        "the",
    ];
    let start = label.char_indices().nth_back(80).map_or(0, |(at, _)| at);
    let mut label = format!(" {}", &label[start..])
        .replace('[', " ")
        .replace("ToS", " to s")
        .replace("ToC", " to c")
        .to_lowercase();
    for (spelling, words) in SPELLINGS {
        label = label.replace(spelling, words);
    }
    // A hyphen stays in its word, so that the name in `[photo-server]` is not taken for a side.
    let words = label.rsplit(|c: char| !c.is_alphabetic() && c != '-');
    let mut words = words.filter(|word| !FILLERS.contains(&word.trim_matches('-')));
    let side = |word: Option<&str>| match word? {
        "client" | "editor" | "host" | "stdin" | "c" => Some(Side::Client),
        "server" | "stdout" | "s" => Some(Side::Server),
        _ => None,
    };
    let (last, before) = (words.next()?, words.next());
    Some(match (side(Some(last)), last) {
        (Some(side), _) if before == Some("to") && !last.starts_with("std") => {
            Direction::From(side.other())
        }
        (Some(side), _) => Direction::From(side),
        (_, "stderr") => Direction::Stderr,
        (
            _,
            "to" | "out" | "outgoing" | "outbound" | "send" | "sending" | "sent" | "tx" | "write",
        ) => side(before).map_or(Direction::Sent, Direction::From),
        (
            _,
            "from" | "in" | "incoming" | "inbound" | "recv" | "receive" | "received" | "rx"
            | "read",
        ) => side(before).map_or(Direction::Received, |side| Direction::From(side.other())),
        _ => return None,
    })
}

/// The microseconds of the first time near the start of a text, such as `2026-01-05 09:30:00,250`
/// or `09:30:00`. Only differences are used, so the zone does not matter.
pub fn time(text: &str) -> Option<u64> {
    let fits = |part: &[u8], pattern: &[u8]| {
        let mut pairs = part.iter().zip(pattern);
        pairs.all(|(byte, wanted)| byte == wanted || *wanted == b'0' && byte.is_ascii_digit())
    };
    let bytes = text.as_bytes();
    let at = bytes
        .windows(8)
        .take(60)
        .position(|it| fits(it, b"00:00:00"))?;
    let date = at.checked_sub(11).map(|start| &bytes[start..at - 1]);
    let date = date
        .filter(|it| fits(it, b"0000-00-00"))
        .and_then(|it| str::from_utf8(it).ok());
    let fraction = text[at + 8..].strip_prefix(['.', ',']).unwrap_or_default();
    let digits = fraction
        .bytes()
        .take(6)
        .take_while(u8::is_ascii_digit)
        .count();
    let (clock, fraction) = (&text[at..at + 8], &fraction[..digits]);
    let whole = format!("{}T{clock}.{fraction}0", date.unwrap_or("1970-01-01"));
    let time = humantime::parse_rfc3339_weak(&whole).ok()?;
    time.duration_since(UNIX_EPOCH)
        .ok()?
        .as_micros()
        .try_into()
        .ok()
}

/// The microseconds of a record's time: text, or a number since 1970, whose size tells its unit.
pub fn time_of_value(value: Raw<'_>) -> Option<u64> {
    let Some(number) = value.as_f64() else {
        return time(&wording(value, 80));
    };
    let units = [(1e17, 1e-3), (1e14, 1.0), (1e11, 1e3), (1e8, 1e6)];
    let (_, unit) = units.into_iter().find(|(least, _)| number >= *least)?;
    Some((number * unit).round() as u64)
}

/// The server's name in a label of Claude Desktop, which has it in brackets beside the level.
pub fn server_name(label: &str) -> &str {
    let mut bracketed = label
        .split('[')
        .skip(1)
        .filter_map(|part| Some(part.split_once(']')?.0));
    let is_name =
        |word: &&str| !["debug", "info", "warn", "error"].contains(word) && time(word).is_none();
    bracketed.find(is_name).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::Direction::{From, Received, Sent, Stderr};
    use super::Side::{Client, Server};
    use super::*;

    #[test]
    fn a_direction_is_read_from_the_last_words() {
        for (labels, wanted) in [
            (
                &[
                    "[my-server] [info] Message from client: ",
                    "[editor -> server] ",
                    "client_to_server",
                    "clientToServer",
                    "client-to-server",
                    "C→S",
                    "c2s",
                    "Server received: ",
                    "writing to stdin: ",
                ][..],
                Some(From(Client)),
            ),
            (
                &[
                    "[server -> editor] ",
                    "to-client",
                    "client <- server",
                    "stdout",
                ],
                Some(From(Server)),
            ),
            (
                &["Sending request: ", "outbound", "--> ", "09:30:00 >>> "],
                Some(Sent),
            ),
            (&["Received message: ", "<-- ", "in"], Some(Received)),
            (&["[server stderr] "], Some(Stderr)),
            (&["[photo-server] ", "Loading...", ""], None),
        ] {
            for label in labels {
                assert_eq!(direction(label), wanted, "{label}");
            }
        }
    }

    #[test]
    fn a_time_is_read_with_or_without_its_date() {
        assert_eq!(time("1970-01-02T00:00:01.25Z [a]"), Some(86_401_250_000));
        assert_eq!(time("[1970-01-02 00:00:01,250] é"), Some(86_401_250_000));
        assert_eq!(time("世界世界 00:01:00 a"), Some(60_000_000));
        assert_eq!(time("99:99:99"), None);
    }
}
