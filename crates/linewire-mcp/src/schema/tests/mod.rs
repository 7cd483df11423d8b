// The types here exist for their schemas and their `Deserialize`, so many fields are never read.
#![allow(dead_code)]

#[cfg(feature = "validation")]
mod enforcement;
mod fast_path;
mod listing;
#[cfg(feature = "validation")]
mod properties;
