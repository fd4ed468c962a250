//! Documents and proofs of Beacon Protocol, Lantern and Raven.
