//! The operator's controls and notices.
