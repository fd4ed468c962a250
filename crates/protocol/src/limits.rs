//! The bounds on what is read.

use crate::{Code, Invalid};

/// A beacon or an echo, as JSON.
pub const RECORD_BYTES: usize = 64 * 1024;
/// Any other document, and a record together with what a channel wrapped around it.
pub const DOCUMENT_BYTES: usize = 1024 * 1024;
pub const REASON_BYTES: usize = 16 * 1024;
pub const AGENT_ID_BYTES: usize = 256;
pub const REQUEST_TYPE_CHARS: usize = 64;
/// Objects and arrays inside one another.
pub const DEPTH: usize = 16;
/// Values in one document. Read into memory, each takes up to a hundred times its bytes.
pub const VALUES: usize = 32_768;
/// Echoes carried by a final form, a summary or evidence.
pub const CARRIED_ECHOES: usize = 50;

pub fn check_size(what: &str, size: usize, limit: usize) -> Result<(), Invalid> {
    if size <= limit {
        return Ok(());
    }
    let detail = format!("{what} is {size} bytes; the limit is {} KiB", limit / 1024);
    Err(Invalid::new(Code::TooLarge, detail))
}
