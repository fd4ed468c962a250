//! Beacon Protocol, Lantern and Raven.
