//! Carries JSON text through serde, in the way that serde_json's `RawValue` does, so that both
//! serializers write it as it is.

use serde::ser::{Serialize, SerializeStruct, Serializer};

const RAW_VALUE: &str = "$serde_json::private::RawValue";

/// What serde_json's `arbitrary_precision` feature wraps numbers in.
const RAW_NUMBER: &str = "$serde_json::private::Number";

pub(crate) const ONE_LINE: &str = "$linewire::private::OneLine";

/// Whether a struct of this name has JSON text as its one field.
#[inline(always)]
pub(crate) fn is_wrapper(name: &str) -> bool {
    name == RAW_VALUE || name == RAW_NUMBER
}

/// JSON text, which may hold line breaks.
pub(crate) struct Verbatim<'a>(pub(crate) &'a str);

impl Serialize for Verbatim<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut wrapper = serializer.serialize_struct(RAW_VALUE, 1)?;
        wrapper.serialize_field(RAW_VALUE, self.0)?;
        wrapper.end()
    }
}

/// JSON text that is known to hold no line break.
pub(crate) struct OneLine<'a>(pub(crate) &'a str);

impl Serialize for OneLine<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(ONE_LINE, &Verbatim(self.0))
    }
}
