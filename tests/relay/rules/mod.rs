//! Intake, counting, escalation, review and delivery.

mod story;
