//! Which checks one line gets.

use linewire_core::Kernel;

/// Every line is parsed in both modes and held to serde_json. A fuzzer sees many similar lines, so
/// there a line's bytes pick one kernel and one further check. A test makes all of them.
pub(super) struct Focus {
    /// The kernel whose answers are held to serde_json.
    pub(super) kernel: Kernel,
    /// The kernels that must agree with it.
    pub(super) others: Vec<Kernel>,
    pub(super) checks_scanner: bool,
    pub(super) checks_payload: bool,
}

impl Focus {
    pub(super) fn on(line: &[u8]) -> Self {
        let mut kernels = Vec::from_iter(Kernel::available());
        let last_bytes = line.iter().rev().take(16);
        let pick = last_bytes.fold(line.len(), |sum, &byte| sum + usize::from(byte));
        let kernel = kernels.remove(pick / 4 % kernels.len());
        let has = |check| !cfg!(fuzzing) || pick % 4 == check;
        if cfg!(fuzzing) && !kernels.is_empty() {
            kernels = Vec::from_iter(has(0).then(|| kernels[line.len() % kernels.len()]));
        }
        Self {
            kernel,
            others: kernels,
            checks_scanner: has(1),
            checks_payload: has(2),
        }
    }
}
