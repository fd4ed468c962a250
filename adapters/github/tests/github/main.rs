//! The issue and gist channels against the stand-in, and in `live` against independent tools.

mod access;
mod delivery;
mod gists;
mod hearing;
mod issues;
mod live;
mod odd_answers;
mod pacing;
mod rig;
