//! Sends prepared requests over kept-alive connections, and fails on any answer but success.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::servers::Server;

pub struct Measure {
    pub per_second: f64,
    pub median_ms: f64,
}

pub struct Request {
    pub bytes: Vec<u8>,
    pub expected_status: u16,
}

pub fn run(server: &Server, requests: Vec<Request>, clients: usize) -> Result<Measure> {
    let queue = Arc::new(Mutex::new(requests.into_iter()));
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let (mut tasks, started) = (JoinSet::new(), Instant::now());
        for _ in 0..clients {
            let (queue, mut socket) = (queue.clone(), TcpStream::connect(server.address).await?);
            socket.set_nodelay(true)?;
            tasks.spawn(async move {
                let (mut latencies, mut answer) = (vec![], Vec::with_capacity(4096));
                while let Some(request) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                    let sent = Instant::now();
                    exchange(&mut socket, &request, &mut answer).await?;
                    latencies.push(sent.elapsed().as_secs_f64() * 1000.0);
                }
                anyhow::Ok(latencies)
            });
        }
        let latencies = tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let per_second = latencies.len() as f64 / started.elapsed().as_secs_f64();
        Ok(Measure { per_second, median_ms: crate::median(latencies.into_iter()) })
    })
}

/// Leaves the whole answer in `answer`.
pub async fn exchange(
    socket: &mut TcpStream,
    request: &Request,
    answer: &mut Vec<u8>,
) -> Result<()> {
    socket.write_all(&request.bytes).await?;
    answer.clear();
    loop {
        ensure!(socket.read_buf(answer).await? > 0, "the server closed the connection");
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) = response.parse(answer)? else { continue };
        ensure!(
            response.code == Some(request.expected_status),
            "{}",
            String::from_utf8_lossy(answer)
        );
        let length =
            response.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
        if answer.len()
            >= head + str::from_utf8(length.context("no length")?.value)?.parse::<usize>()?
        {
            return Ok(());
        }
    }
}
