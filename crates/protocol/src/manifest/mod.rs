//! Building and checking the manifests that Fred runs.
