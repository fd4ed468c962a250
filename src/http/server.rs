//! Serves the API beside the workers.

use std::net::SocketAddr;

use axum::Router;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::connections::accept;
use crate::Relay;

impl Relay {
    /// The HTTP API alone, for a server of your own. Cancelling `stop` ends its open streams.
    pub fn router(&self, stop: CancellationToken) -> anyhow::Result<Router> {
        super::reloading::following_router(self, stop)
    }

    /// Serves the API and runs the workers until `stop` is cancelled.
    pub async fn serve(
        &self,
        listener: TcpListener,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let router = self.router(stop.clone())?;
        let url = local_url(listener.local_addr()?);
        let _address = self.data_dir.announce_address(&url)?;
        tracing::info!("listening on {url}");
        let token = self.data_dir.path().join(crate::Role::Operator.token_file());
        tracing::info!("dashboard: {url}/ (sign in with the token in {})", token.display());
        tokio::join!(accept(listener, router, &stop), self.run(stop.clone()));
        Ok(())
    }
}

/// How a program on this machine reaches a listener.
fn local_url(mut address: SocketAddr) -> String {
    match address {
        SocketAddr::V4(_) if address.ip().is_unspecified() => {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into())
        }
        SocketAddr::V6(_) if address.ip().is_unspecified() => {
            address.set_ip(std::net::Ipv6Addr::LOCALHOST.into())
        }
        _ => {}
    }
    format!("http://{address}")
}
