use beacon_relay_arweave::ans104::{DataItem, Error, Tag};
use beacon_relay_testkit::sample;
use proptest::{collection::vec, prelude::*};

fn sign(tags: Vec<Tag>) -> Result<DataItem, Error> {
    DataItem::sign(&sample::key(1), tags, b"hi")
}

#[test]
fn a_known_item_has_its_known_bytes_and_id() {
    let item = sign(vec![Tag::new("a", "b")]).unwrap();
    assert_eq!(item.id().to_string(), "YZb9bmoXy-Vn1KMiLEp9_p8STmKrIaA3RyzCMLh-XR8");
    assert_eq!(item.to_bytes().len(), 124);
    assert!(item.to_bytes().ends_with(b"\x02\x02a\x02b\x00hi"));
}

#[test]
fn no_tags_take_no_bytes() {
    assert_eq!(sign(vec![]).unwrap().to_bytes().len(), 118);
}

#[test]
fn an_item_changed_or_cut_anywhere_is_refused() {
    let bytes = sign(vec![Tag::new("a", "b")]).unwrap().to_bytes();
    for place in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[place] ^= 1;
        assert!(DataItem::parse(&changed).is_err(), "changed at {place}");
        assert!(DataItem::parse(&bytes[..place]).is_err(), "cut at {place}");
    }
    assert_eq!(DataItem::parse(&[1, 0]), Err(Error::SignatureType(1)));
}

#[test]
fn tags_past_a_limit_are_refused() {
    let tag = |name, value| Tag::new("n".repeat(name), "v".repeat(value));
    for tags in [vec![tag(1024, 1)], vec![tag(1, 3072)], vec![tag(1, 1); 128]] {
        assert!(sign(tags).is_ok());
    }
    let alone = [tag(0, 1), tag(1, 0), tag(1025, 1), tag(1, 3073)].map(|it| vec![it]);
    for tags in alone.into_iter().chain([vec![tag(1, 1); 129], vec![tag(1, 3000); 2]]) {
        assert_eq!(sign(tags), Err(Error::Tags));
    }
}

proptest! {
    #[test]
    fn what_is_written_is_read_back(
        pairs in vec((vec(any::<u8>(), 1..100), vec(any::<u8>(), 1..300)), 0..8),
    ) {
        let item = sign(pairs.into_iter().map(|(name, value)| Tag::new(name, value)).collect());
        prop_assert_eq!(DataItem::parse(&item.clone().unwrap().to_bytes()), item);
    }

    #[test]
    fn any_bytes_as_tags_give_an_error(count in 0..4u64, junk in vec(any::<u8>(), 0..40)) {
        let header = &sign(vec![]).unwrap().to_bytes()[..100];
        let bytes = [header, &count.to_le_bytes(), &junk.len().to_le_bytes(), &junk].concat();
        prop_assert!(DataItem::parse(&bytes).is_err());
    }
}
