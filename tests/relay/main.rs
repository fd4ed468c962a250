//! The whole relay, through the library and through the binary.

mod archives;
mod commands;
mod conversations;
mod rules;
mod support;
