//! Arweave's data items, with their Avro tags.

use std::sync::LazyLock;

use beacon_relay_arweave::ans104::{DataItem, Tag};

use crate::samples::NODE;

static ITEMS: LazyLock<[DataItem; 2]> = LazyLock::new(|| {
    let tags = vec![Tag::new("App-Name", "beacon-relay"), Tag::new("long", "x".repeat(200))];
    [vec![], tags].map(|tags| DataItem::sign(&NODE, tags, b"data").unwrap())
});

pub fn seeds() -> Vec<Vec<u8>> {
    ITEMS.iter().map(DataItem::to_bytes).chain([b"name,value,other,value;data".into()]).collect()
}

pub fn check(input: &[u8]) {
    if let Ok(item) = DataItem::parse(input) {
        assert!(ITEMS.contains(&item), "an altered item verifies");
        assert_eq!(item.to_bytes(), input);
    }
    // The input again, as `NAME,VALUE,...;DATA`.
    let Some(end) = input.iter().position(|byte| *byte == b';') else { return };
    let texts: Vec<&[u8]> = input[..end].split(|byte| *byte == b',').collect();
    let tags = texts.chunks_exact(2).map(|pair| Tag::new(pair[0], pair[1])).collect();
    if let Ok(item) = DataItem::sign(&NODE, tags, &input[end..]) {
        assert_eq!(DataItem::parse(&item.to_bytes()), Ok(item));
    }
}
