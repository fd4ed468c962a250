//! The relay against a model, on faulty channels.
