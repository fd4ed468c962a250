//! Intake, counting, escalation, review and delivery.

mod api;
mod counting;
mod delivery;
mod evidence;
mod review;
pub mod rig;
mod routing;
mod standing;
mod storage;
mod story;
mod streams;
mod workers;
