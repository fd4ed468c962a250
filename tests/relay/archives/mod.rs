//! IPFS, Arweave, mirrors, export, import and audit.

mod audit;
mod fixtures;
mod memory;
mod mirrors;
mod rebuild;
mod spending;
mod stack;
mod story;
mod transfer;
