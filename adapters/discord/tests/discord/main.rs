//! The `discord` channel against the stand-in.

mod checking;
mod conformance;
mod gateway;
mod lab;
mod openapi;
mod polling;
mod sending;
