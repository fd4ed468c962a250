//! The relay against a model, on faulty channels. `docs/testing.md` says how to run it.

mod actions;
mod cast;
mod clock;
mod exports;
mod format1;
mod invariants;
mod model;
mod notices;
mod operator;
mod regressions;
mod run;
mod seeds;
mod service;
mod setting;
mod world;
