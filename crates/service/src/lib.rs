//! The Agent Service: coding agents behind a localhost HTTP and SSE contract.
