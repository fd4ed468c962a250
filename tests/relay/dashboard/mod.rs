//! The dashboard.

mod access;
mod browser;
mod controls;
mod finding;
mod pages;
mod review;
mod visitor;
