//! Signed timestamps, and arithmetic that no timestamp can overflow.

use jiff::{SignedDuration, Timestamp};

/// How far two honest clocks may differ.
pub const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

const NOT_RFC_3339: &str = "must be an RFC 3339 time, such as 2026-05-28T00:30:00Z";

/// Reads RFC 3339 of any precision, to the microsecond. The error completes "timestamp ...".
pub fn parse(text: &str) -> Result<Timestamp, &'static str> {
    // The shape is checked first because jiff also takes the rest of ISO 8601.
    let (civil, rest) = text.split_at_checked(19).ok_or(NOT_RFC_3339)?;
    if !has_shape(civil, "0000-00-00T00:00:00") {
        return Err(NOT_RFC_3339);
    }
    let digits = rest.strip_prefix('.').map(|it| it.bytes().take_while(u8::is_ascii_digit).count());
    let (fraction, zone) = rest.split_at(digits.map_or(0, |count| count + 1));
    if zone.is_empty() {
        return Err("has no time zone; end it with Z or an offset such as +02:00");
    }
    if fraction == "." || !(zone.eq_ignore_ascii_case("Z") || has_shape(zone, "+00:00")) {
        return Err(NOT_RFC_3339);
    }
    let microseconds = &fraction[..fraction.len().min(7)];
    [civil, microseconds, zone].concat().parse().or(Err("is no date and time that exists"))
}

fn has_shape(text: &str, shape: &str) -> bool {
    text.len() == shape.len()
        && text.bytes().zip(shape.bytes()).all(|(byte, expected)| match expected {
            b'0' => byte.is_ascii_digit(),
            b'T' => matches!(byte, b'T' | b't' | b' '),
            b'+' => matches!(byte, b'+' | b'-'),
            _ => byte == expected,
        })
}

/// The spelling of new timestamps: UTC, with microseconds.
pub(crate) fn spell(time: Timestamp) -> String {
    format!("{time:.6}")
}

/// `time + duration`, stopping at the ends of the calendar.
pub fn plus(time: Timestamp, duration: SignedDuration) -> Timestamp {
    let end = if duration.is_negative() { Timestamp::MIN } else { Timestamp::MAX };
    time.checked_add(duration).unwrap_or(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_and_precision_gives_the_same_instant() {
        let expected: Timestamp = "2026-05-28T00:30:00.123456Z".parse().unwrap();
        for text in [
            "2026-05-28T00:30:00.123456789012Z",
            "2026-05-28t00:30:00.123456z",
            "2026-05-28 06:00:00.123456+05:30",
            "2026-05-27T23:30:00.1234560-01:00",
        ] {
            assert_eq!(parse(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn other_iso_8601_forms_are_refused() {
        for text in [
            "20260528T003000Z",
            "2026-05-28T00:30Z",
            "2026-05-28T00:30:00.Z",
            "2026-05-28T00:30:00+0200",
            "2026-05-28T00:30:00Z[UTC]",
            "2026-05-28T00:30:0é",
        ] {
            assert_eq!(parse(text), Err(NOT_RFC_3339), "{text}");
        }
        assert!(parse("2026-05-28T00:30:00.5").unwrap_err().contains("no time zone"));
    }
}
