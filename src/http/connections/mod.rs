//! Accepts connections, keeps them within bounds, and stops cleanly.
//!
//! - `seats`: how many there may be and how much they may hold, with a token and without.
//! - `budget`: a shared amount, of which the oldest claim gives way.
//! - `impatient`: a socket that gives up on a peer who does not read.

mod budget;
mod impatient;
mod seats;

use std::{io, os::fd::AsFd, time::Duration};

use axum::{
    Router,
    body::{Body, HttpBody},
    response::Response,
};
use bytes::Bytes;
use futures_util::TryFutureExt;
use http_body_util::BodyExt;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
pub use seats::{hold, vouch};
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use self::{impatient::Impatient, seats::Seats};
use super::rendezvous::note_peer;

/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// The size of a connection's buffers, and so the limit on a request's headers.
const HEADER_BYTES: usize = 16 * 1024;
/// Left to itself, the system keeps megabytes for each peer who does not read.
const SEND_BUFFER_BYTES: u32 = 64 * 1024;
const BACKLOG: u32 = 4096;
const STOP_GRACE: Duration = Duration::from_secs(3);

pub async fn accept(listener: TcpListener, router: Router, stop: &CancellationToken) {
    if let Err(error) = size_queues(&listener) {
        tracing::warn!("cannot size the listener's queues: {error}");
    }
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(HEADER_BYTES);
    let (seats, graceful, mut connections) =
        (Seats::new(), GracefulShutdown::new(), JoinSet::new());
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((socket, peer)) => {
                _ = socket.set_nodelay(true);
                let routes = TowerToHyperService::new(router.clone());
                let service = service_fn(move |request| {
                    routes.call(note_peer(request, peer)).map_ok(counted)
                });
                let connection =
                    http.serve_connection(TokioIo::new(Impatient::new(socket)), service);
                let seat = seats.take();
                let displaced_one = seat.displaced_one();
                connections.spawn(seat.occupy(graceful.watch(connection)));
                if displaced_one {
                    // Otherwise a flood could displace a connection before its first bytes are read.
                    connections.join_next().await;
                }
            }
            Err(error) => {
                // Most likely out of descriptors, which trying again at once would not mend.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    _ = tokio::time::timeout(STOP_GRACE, graceful.shutdown()).await;
    connections.shutdown().await;
}

/// Connections inherit the listener's buffer size, and listening again only sets the backlog.
fn size_queues(listener: &TcpListener) -> io::Result<()> {
    let socket = TcpSocket::from_std_stream(listener.as_fd().try_clone_to_owned()?.into());
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.listen(BACKLOG).map(drop)
}

/// Counts a large answer against its connection until the last of it is written.
fn counted(response: Response) -> Response {
    if response.body().size_hint().lower() <= seats::FREE_BYTES as u64 {
        return response;
    }
    let count = |data: Bytes| {
        let claim = hold(data.len());
        keeping(data, claim)
    };
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(count))))
}

/// The same bytes, which keep `claim` until the last view of them is dropped.
pub fn keeping(data: Bytes, claim: impl Send + 'static) -> Bytes {
    struct Owner<C>(Bytes, C);

    impl<C> AsRef<[u8]> for Owner<C> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(Owner(data, claim))
}
