//! What to deploy.
