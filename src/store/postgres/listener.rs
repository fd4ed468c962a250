//! Hears the topics that any process commits, on a connection that it keeps alive.

use std::{convert::Infallible, future::poll_fn, sync::Arc, time::Duration};

use tokio::sync::oneshot;
use tokio_postgres::AsyncMessage;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Postgres,
    session::{NETWORK, SETTINGS, STORE_NAME, block_on, in_time},
};
use crate::store::{Result, Signals, StoreError};

const RECONNECT_AFTER: Duration = Duration::from_millis(500);
/// A connection that only listens would never learn that its server is gone.
const PING_EVERY: Duration = Duration::from_secs(5);

/// Returns once it listens.
pub fn start(database: Postgres, signals: Arc<Signals>) -> Result<DropGuard> {
    let (stop, (started, start)) = (CancellationToken::new(), oneshot::channel());
    NETWORK.spawn(stop.clone().run_until_cancelled_owned(async move {
        let mut started = Some(started);
        loop {
            let listening = || match started.take() {
                Some(started) => _ = started.send(Ok(())),
                None => {
                    tracing::info!("{database} answers again");
                    signals.send_all();
                }
            };
            let Err(error) = listen(&database, &signals, listening).await;
            tracing::debug!("not listening to {database}: {error}");
            if let Some(started) = started.take() {
                _ = started.send(Err(error));
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }));
    let guard = stop.drop_guard();
    block_on(start).map_err(|error| StoreError::Failed(error.to_string()))?.map(|()| guard)
}

async fn listen(
    database: &Postgres,
    signals: &Signals,
    listening: impl FnOnce(),
) -> Result<Infallible> {
    let (client, mut socket) = in_time(database.config.connect(database.tls.clone())).await?;
    let hear = async {
        while let Some(message) = poll_fn(|context| socket.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message? {
                signals.send(&serde_json::from_str(notification.payload()).ok());
            }
        }
        Err(StoreError::Failed("PostgreSQL closed the connection".into()))
    };
    let ask = async {
        let listen = format!("{SETTINGS} DO $$ BEGIN EXECUTE 'LISTEN ' || {STORE_NAME}; END $$");
        in_time(client.batch_execute(&listen)).await?;
        listening();
        loop {
            tokio::time::sleep(PING_EVERY).await;
            in_time(client.check_connection()).await?;
        }
    };
    tokio::select! {
        ended = hear => ended,
        ended = ask => ended,
    }
}
