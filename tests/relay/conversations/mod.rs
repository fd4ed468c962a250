//! GitHub and Discord, both ways.
