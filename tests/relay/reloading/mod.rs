//! Reloading, keys that change, tokens and metrics.
