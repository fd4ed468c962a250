//! The dashboard.

mod access;
mod browser;
mod controls;
mod finding;
mod inbox;
mod pages;
mod review;
mod visitor;
