//! Reloading the configuration.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reloaded {
    /// The sections, channels and files that are different now, such as `channels.allies`.
    pub changed: Vec<String>,
    /// Keys that were changed in the file and keep their old value until a restart.
    pub needs_restart: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ReloadStatus {
    /// When the configuration that is in force was last read.
    #[schema(value_type = String, format = DateTime)]
    pub loaded_at: Timestamp,
    /// Why the files as they are now were not applied.
    pub error: Option<String>,
    pub needs_restart: Vec<String>,
}
