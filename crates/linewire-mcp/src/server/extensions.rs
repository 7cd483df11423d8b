//! Values that are found by their type.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// Values that travel with a request, at most one of each type. Middleware and transports insert
/// them, and a handler reads them with [`Context::extension`](crate::Context::extension).
#[derive(Clone, Default)]
pub struct Extensions(Vec<Arc<dyn Any + Send + Sync>>);

impl Extensions {
    /// Adds a value, in place of any other of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.retain(|known| !known.is::<T>());
        self.0.push(Arc::new(value));
    }

    /// The value of this type.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }

    pub(super) fn get_shared<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        let value = self.0.iter().find(|value| value.is::<T>())?;
        Arc::clone(value).downcast().ok()
    }

    pub(super) fn get_or_insert_with<T: Send + Sync + 'static>(
        &mut self,
        make: impl FnOnce() -> Arc<T>,
    ) -> Arc<T> {
        self.get_shared().unwrap_or_else(|| {
            let value = make();
            self.0.push(value.clone());
            value
        })
    }
}

impl fmt::Debug for Extensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extensions").finish_non_exhaustive()
    }
}
