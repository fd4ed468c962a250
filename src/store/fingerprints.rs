//! Fingerprints of the files that all processes on a shared store must have copies of.

use super::{Db, Result};

pub struct Fingerprint {
    pub file: &'static str,
    pub value: String,
}

impl Db<'_> {
    /// The first of these files of which the store knows another copy.
    pub fn differing_file(self, own: &[Fingerprint]) -> Result<Option<&'static str>> {
        let known: Vec<(String, String)> = self.all("SELECT file, value FROM fingerprints", &[])?;
        let differs = |own: &&Fingerprint| {
            known.iter().any(|(file, value)| file == own.file && *value != own.value)
        };
        Ok(own.iter().find(differs).map(|it| it.file))
    }

    pub fn replace_fingerprints(self, own: &[Fingerprint]) -> Result<()> {
        let sql = "UPDATE fingerprints SET value = ? WHERE file = ?";
        own.iter().try_for_each(|it| self.execute(sql, &[&it.value, &it.file]))
    }

    /// Keeps those that the store does not know yet.
    pub fn keep_fingerprints(self, own: &[Fingerprint]) -> Result<()> {
        let sql = "INSERT INTO fingerprints VALUES (?, ?) ON CONFLICT DO NOTHING";
        own.iter().try_for_each(|it| self.execute(sql, &[&it.file, &it.value]))
    }
}
