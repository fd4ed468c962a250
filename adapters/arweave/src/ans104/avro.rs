//! A data item's tags: an Avro array of pairs of byte strings.

use super::{Error, Tag, take, take_slice};

pub fn write(tags: &[Tag]) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![];
    // No tags are no bytes, not Avro's empty array.
    if !tags.is_empty() {
        write_length(&mut bytes, tags.len());
        for text in tags.iter().flat_map(|tag| [&tag.name, &tag.value]) {
            write_length(&mut bytes, text.len());
            bytes.extend(text);
        }
        bytes.push(0);
    }
    check_limits(tags, &bytes)?;
    Ok(bytes)
}

pub fn read(bytes: &[u8]) -> Result<Vec<Tag>, Error> {
    let mut tags = vec![];
    let rest = &mut &*bytes;
    let mut count = if bytes.is_empty() { 0 } else { read_number(rest)? };
    while count != 0 {
        // A negative count is followed by the block's size in bytes.
        if count < 0 {
            read_number(rest)?;
        }
        for _ in 0..count.unsigned_abs() {
            tags.push(Tag::new(read_text(rest)?, read_text(rest)?));
            check_limits(&tags, bytes)?;
        }
        count = read_number(rest)?;
    }
    if rest.is_empty() { Ok(tags) } else { Err(Error::Malformed) }
}

fn check_limits(tags: &[Tag], bytes: &[u8]) -> Result<(), Error> {
    let fits =
        |tag: &Tag| (1..=1024).contains(&tag.name.len()) && (1..=3072).contains(&tag.value.len());
    let within = tags.len() <= 128 && bytes.len() <= 4096 && tags.iter().all(fits);
    within.then_some(()).ok_or(Error::Tags)
}

/// Zigzag, in groups of seven bits with the lowest first.
fn write_length(bytes: &mut Vec<u8>, length: usize) {
    let mut rest = length * 2;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

fn read_number(rest: &mut &[u8]) -> Result<i64, Error> {
    let mut zigzag = 0;
    for shift in (0..63).step_by(7) {
        let [byte] = take(rest)?;
        zigzag |= i64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((zigzag >> 1) ^ -(zigzag & 1));
        }
    }
    Err(Error::Malformed)
}

fn read_text<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Error> {
    let length = read_number(rest)?.try_into().or(Err(Error::Malformed))?;
    take_slice(rest, length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_in_several_blocks_and_sized_blocks_are_read() {
        let bytes = [2, 2, b'a', 2, b'b', 1, 8, 2, b'c', 2, b'd', 0];
        assert_eq!(read(&bytes), Ok(vec![Tag::new("a", "b"), Tag::new("c", "d")]));
    }
}
