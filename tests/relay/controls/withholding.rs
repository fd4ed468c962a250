//! What is held, rejected, cancelled or paused for a channel reaches it by no route.
