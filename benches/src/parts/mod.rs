//! Each part prints one table.

pub mod bulk;
pub mod fan_out;
pub mod following;
pub mod intake;
pub mod library;
pub mod memory;
pub mod neighbours;
pub mod postgres;
pub mod sizes;
