//! Finds a beacon by its id, or by a unique prefix of it.

use uuid::Uuid;

use crate::{
    Refusal,
    relay::ledger,
    store::{Db, records::Stored},
};

/// The lowest and the highest id that start with `prefix`.
pub fn id_range(prefix: &str) -> Option<(Uuid, Uuid)> {
    let digits = prefix.trim().replace('-', "");
    let padded = |filler: &str| {
        Uuid::try_parse(&(digits.clone() + &filler.repeat(32_usize.checked_sub(digits.len())?)))
            .ok()
    };
    padded("0").zip(padded("f")).filter(|_| !digits.is_empty())
}

/// The whole id that `prefix` stands for.
pub fn resolve(db: Db<'_>, prefix: &str) -> Result<Uuid, Refusal> {
    // Two are enough to tell that a prefix is not unique.
    let ids = |(low, high)| if low == high { Ok(vec![low]) } else { db.ids_between(low, high, 2) };
    match id_range(prefix).map(ids).transpose()?.as_deref() {
        Some([id]) => Ok(*id),
        Some([_, _, ..]) => Err(Refusal::new(
            400,
            "ambiguous_id",
            "several beacons have an id that starts so; give more of it",
        )),
        _ => Err(not_found()),
    }
}

pub fn not_found() -> Refusal {
    Refusal::new(404, "not_found", "no beacon has this id")
}

pub fn find(db: Db<'_>, prefix: &str) -> Result<Stored, Refusal> {
    ledger::leader(&db.beacons_with_id(resolve(db, prefix)?)?).cloned().ok_or_else(not_found)
}
