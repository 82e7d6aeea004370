//! A local Manifest chain and Fred providers that answer on the real wire protocols.
