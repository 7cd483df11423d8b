//! What a connection has carried, and what it holds.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::ser::{Serialize, SerializeStruct, Serializer};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a connection has carried so far, and what it holds now. It serializes as an object.
        ///
        /// It comes from [`Connection::counters`](crate::Connection::counters),
        /// [`Request::counters`](crate::Request::counters) or
        /// [`Peer::counters`](crate::Peer::counters).
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        /// A copy for other threads. Each counter is stored by itself, with no lock.
        #[derive(Default)]
        pub(crate) struct SharedCounters {
            $($name: AtomicU64,)*
        }

        impl SharedCounters {
            #[inline]
            pub(crate) fn store(&self, counters: &Counters) {
                $(self.$name.store(counters.$name, Relaxed);)*
            }

            pub(crate) fn load(&self) -> Counters {
                Counters {
                    $($name: self.$name.load(Relaxed),)*
                }
            }
        }

        impl Serialize for Counters {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let members = [$(stringify!($name)),*].len();
                let mut object = serializer.serialize_struct("Counters", members)?;
                $(object.serialize_field(stringify!($name), &self.$name)?;)*
                object.end()
            }
        }
    };
}

counters! {
    /// The valid messages that were received. Each member of a batch is one.
    messages_in,
    /// The messages that joined the output.
    messages_out,
    /// The bytes that were read.
    bytes_in,
    /// The bytes that were written.
    bytes_out,
    /// The bytes in the output that wait to be written.
    unsent_bytes,
    /// The most that `unsent_bytes` has been.
    peak_unsent_bytes,
    /// The deferred calls that have started and still have their responder.
    running_calls,
    /// The deferred calls that wait for their turn to run.
    waiting_calls,
    /// Our own calls that have not ended, whether they are in flight or held back.
    pending_calls,
    /// The lines and requests that were not served, because they were bad or passed a limit.
    refusals,
}
