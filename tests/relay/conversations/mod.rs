//! GitHub and Discord, both ways.

/// Makes a test for each kind of venue out of each function that takes a [`venue::Venue`].
macro_rules! at_every_venue {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            at_every_venue!(@tests $scenario: issues Issues, gists Gists, gateway Gateway, polling Polling);
        }
    )+};
    (@tests $scenario:ident: $($name:ident $kind:ident),+) => {$(
        #[tokio::test]
        async fn $name() {
            use crate::conversations::venue::{Kind, Venue};
            super::$scenario(Venue::new(Kind::$kind).await).await;
        }
    )+};
}

mod cast;
mod checking;
mod delivery;
mod faults;
mod gateway;
mod hearing;
mod live;
mod moderation;
mod story;
pub mod venue;
mod watching;
