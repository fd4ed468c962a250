//! Serves a stand-in on a free loopback port.

use axum::Router;
use tokio::{net::TcpListener, task::JoinHandle};

/// Stops listening when dropped.
pub struct Server {
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(router: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self { url, task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
