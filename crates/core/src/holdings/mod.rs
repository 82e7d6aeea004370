//! Whether a lease holds data.
