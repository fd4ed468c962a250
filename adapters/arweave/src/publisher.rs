//! Signs posts, sends them, and follows them until they are mined or never can be.

use std::sync::Arc;

use beacon_relay_channel::{Attempt, ChannelError, Clock, Finding, Outgoing, Prepared, Result};
use beacon_relay_protocol::{limits, time::plus};
use jiff::SignedDuration;

use crate::{
    Id,
    ans104::DataItem,
    bundler::Bundler,
    gateway::{Gateway, Status},
    index::Index,
    wallet::{Transaction, Wallet},
};

/// A bundler promises to have an item mined within 200 blocks, which take about seven hours.
const BUNDLER_DEADLINE: SignedDuration = SignedDuration::from_hours(8);

pub enum Payer {
    Wallet(Wallet),
    Bundler(Box<Bundler>),
}

impl Payer {
    pub fn address(&self) -> Id {
        match self {
            Self::Wallet(wallet) => wallet.address,
            Self::Bundler(bundler) => bundler.address(),
        }
    }
}

/// Stored bytes say what they are, because the operator may have changed the payer since.
enum Signed {
    Transaction(Transaction),
    Item { id: Id, owner: Id },
}

impl Signed {
    fn parse(bytes: &[u8]) -> Option<Self> {
        match DataItem::parse(bytes) {
            Ok(item) => Some(Self::Item { id: item.id(), owner: Id::of(item.owner()) }),
            Err(_) => Transaction::parse(bytes).map(Self::Transaction),
        }
    }
}

pub struct Publisher {
    pub payer: Payer,
    pub gateway: Gateway,
    pub index: Index,
    pub clock: Arc<dyn Clock>,
}

impl Publisher {
    pub async fn check(&self) -> Result<Vec<String>> {
        let funds = match &self.payer {
            Payer::Wallet(wallet) => wallet.check(&self.gateway).await?,
            Payer::Bundler(bundler) => bundler.check().await?,
        };
        Ok([vec![format!("address: {}", self.payer.address())], funds].concat())
    }

    pub async fn prepare(&self, outgoing: &Outgoing) -> Result<Prepared> {
        if outgoing.document.len() > limits::DOCUMENT_BYTES {
            return Err(ChannelError::refused("the document is over 1 MiB, which no relay reads"));
        }
        match &self.payer {
            Payer::Wallet(wallet) => wallet.prepare(&self.gateway, outgoing).await,
            Payer::Bundler(bundler) => bundler.prepare(outgoing),
        }
    }

    pub async fn send(&self, bytes: &[u8]) -> Result<Id> {
        match (Signed::parse(bytes), &self.payer) {
            (Some(Signed::Transaction(transaction)), _) => {
                self.gateway.submit(&transaction, bytes).await.map(|()| transaction.id)
            }
            (Some(Signed::Item { id, .. }), Payer::Bundler(bundler)) => {
                bundler.submit(id, bytes).await.map(|()| id)
            }
            // Of unknown outcome, so that the relay asks `find` and learns to sign again.
            _ => Err(ChannelError::unknown(
                "the stored post is damaged, or was signed for a bundler that is no longer set",
            )),
        }
    }

    pub async fn find(&self, outgoing: &Outgoing, attempt: &Attempt) -> Result<Finding> {
        match attempt.bytes.as_deref().map(Signed::parse) {
            Some(Some(Signed::Transaction(it))) => self.find_transaction(outgoing, it).await,
            Some(Some(Signed::Item { id, owner })) => {
                match self.indexed_copy(outgoing, owner, Some(id)).await? {
                    Some(found) => Ok(found),
                    None => self.find_item(id, attempt).await,
                }
            }
            unusable => {
                let nothing = if unusable.is_some() { Finding::Expired } else { Finding::Absent };
                let found = self.indexed_copy(outgoing, self.payer.address(), None).await?;
                Ok(found.unwrap_or(nothing))
            }
        }
    }

    async fn find_transaction(&self, outgoing: &Outgoing, signed: Transaction) -> Result<Finding> {
        let status = self.gateway.status(signed.id).await?;
        if status == Status::Mined {
            return Ok(finding(signed.id, status));
        }
        // A second signature is a second fee. So the index must have passed the last block that
        // could hold the first one, and must then be seen not to have it.
        let has_expired = signed.has_expired_by(self.index.tip().await?.height);
        if status == Status::Pending && !has_expired {
            return Ok(finding(signed.id, status));
        }
        let nothing = if has_expired { Finding::Expired } else { Finding::Absent };
        Ok(self.indexed_copy(outgoing, signed.owner, Some(signed.id)).await?.unwrap_or(nothing))
    }

    /// An item never expires, so one that was dropped is sent again as it is.
    async fn find_item(&self, id: Id, attempt: &Attempt) -> Result<Finding> {
        if let Payer::Bundler(bundler) = &self.payer {
            return Ok(finding(id, bundler.status(id).await?));
        }
        let may_yet_be_mined = attempt.address.is_some()
            && self.clock.now() < plus(attempt.first_tried_at, BUNDLER_DEADLINE);
        Ok(if may_yet_be_mined { Finding::Pending(id.locator()) } else { Finding::Expired })
    }

    /// A mined copy by this owner, or a pending one other than `judged`: a restored backup may
    /// not know of it.
    async fn indexed_copy(
        &self,
        outgoing: &Outgoing,
        owner: Id,
        judged: Option<Id>,
    ) -> Result<Option<Finding>> {
        let copies = self.index.copies(owner, outgoing.key).await?;
        if let Some(mined) = copies.iter().find(|copy| copy.block.is_some()) {
            return Ok(Some(Finding::Present(mined.id.locator())));
        }
        // An index goes on listing a dropped post as pending.
        for copy in copies.iter().filter(|copy| Some(copy.id) != judged) {
            let status = match &self.payer {
                Payer::Wallet(_) => self.gateway.status(copy.id).await?,
                Payer::Bundler(bundler) => bundler.status(copy.id).await?,
            };
            if status != Status::Missing {
                return Ok(Some(finding(copy.id, status)));
            }
        }
        Ok(None)
    }
}

fn finding(id: Id, status: Status) -> Finding {
    match status {
        Status::Missing => Finding::Absent,
        Status::Pending => Finding::Pending(id.locator()),
        Status::Mined => Finding::Present(id.locator()),
    }
}
