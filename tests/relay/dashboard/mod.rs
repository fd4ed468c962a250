//! The dashboard.

mod access;
mod browser;
mod finding;
mod pages;
mod review;
mod visitor;
