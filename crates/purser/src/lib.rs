//! Deploy container apps on the Manifest Network without paying twice.
