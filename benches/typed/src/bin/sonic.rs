//! The hand-tuned loop on sonic-rs, which needs `-C target-cpu=native` for its full speed.

use linewire_typed::Failure;
use linewire_typed::tuned::{self, Json};
use serde::{Deserialize, Serialize};

struct Sonic;

impl Json for Sonic {
    type Raw<'a> = sonic_rs::LazyValue<'a>;

    fn text<'a>(raw: &'a Self::Raw<'_>) -> &'a str {
        raw.as_raw_str()
    }

    fn decode<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Failure> {
        Ok(sonic_rs::from_str(text)?)
    }

    fn encode<T: Serialize + ?Sized>(output: &mut Vec<u8>, value: &T) -> Result<(), Failure> {
        Ok(sonic_rs::to_writer(output, value)?)
    }
}

fn main() -> Result<(), Failure> {
    tuned::serve::<Sonic>()
}
