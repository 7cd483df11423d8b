//! No-alloc SIMD line splitting, lazy JSON-RPC envelope parsing and line encoding.
