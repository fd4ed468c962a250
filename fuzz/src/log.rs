//! The log's entries, checkpoints and proofs.

use beacon_relay_protocol::{
    evidence::Inclusion,
    log::{Checkpoint, Entry},
};
use serde_json::json;

use crate::samples::{self, LOG, NODE};

pub fn seeds() -> Vec<Vec<u8>> {
    let proofs = LOG.1.iter().map(|inclusion| json!([LOG.0.size, inclusion]).to_string());
    samples::bytes(proofs.chain([LOG.0.sign(&NODE), LOG.1[0].entry.clone()]))
}

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    if let Ok(entry) = text.parse::<Entry>() {
        assert_eq!(entry.to_string().parse(), Ok(entry));
    }
    if let Ok(opened) = Checkpoint::open(text) {
        assert_eq!(opened, (LOG.0, NODE.public_key()));
    }
    if let Ok((size, Inclusion { index, entry, proof })) = serde_json::from_str(text) {
        let checkpoint = Checkpoint { size, ..LOG.0 };
        assert_eq!(Checkpoint::open(&checkpoint.sign(&NODE)), Ok((checkpoint, NODE.public_key())));
        if checkpoint.includes(index, &entry, &proof) && size == LOG.0.size {
            assert_eq!(entry, LOG.1[index as usize].entry);
        }
    }
}
