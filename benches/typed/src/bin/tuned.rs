//! The hand-tuned loop on serde_json.

use linewire_typed::Failure;
use linewire_typed::tuned::{self, Json};
use serde::{Deserialize, Serialize};

struct SerdeJson;

impl Json for SerdeJson {
    type Raw<'a> = &'a serde_json::value::RawValue;

    fn text<'a>(raw: &'a Self::Raw<'_>) -> &'a str {
        raw.get()
    }

    fn decode<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Failure> {
        Ok(serde_json::from_str(text)?)
    }

    fn encode<T: Serialize + ?Sized>(output: &mut Vec<u8>, value: &T) -> Result<(), Failure> {
        Ok(serde_json::to_writer(output, value)?)
    }
}

fn main() -> Result<(), Failure> {
    tuned::serve::<SerdeJson>()
}
