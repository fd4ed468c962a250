//! The load generator: sends prepared requests over kept-alive connections, and fails on any answer
//! but the expected one. It shares the machine with the server, so it does little else.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::report::{median, milliseconds_since};

pub const CLIENTS: usize = 64;

pub struct Measure {
    pub per_second: f64,
    pub median_ms: f64,
}

pub struct Request {
    bytes: Vec<u8>,
    expected_status: u16,
}

impl Request {
    /// Each of `headers` ends in CRLF.
    pub fn post(path: &str, headers: &str, body: &str, expected_status: u16) -> Self {
        let length = body.len();
        let text = format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
        );
        Self { bytes: text.into_bytes(), expected_status }
    }
}

/// The clients are spread over `servers`.
pub async fn run(
    servers: &[SocketAddr],
    requests: Vec<Request>,
    clients: usize,
) -> Result<Measure> {
    let queue = Arc::new(Mutex::new(requests.into_iter()));
    let (mut tasks, started) = (JoinSet::new(), Instant::now());
    for server in servers.iter().cycle().take(clients) {
        let (queue, mut connection) = (queue.clone(), Connection::to(*server).await?);
        tasks.spawn(async move {
            let mut latencies = vec![];
            while let Some(request) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                let sent = Instant::now();
                connection.exchange(&request).await?;
                latencies.push(milliseconds_since(sent));
            }
            anyhow::Ok(latencies)
        });
    }
    let latencies = tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let per_second = latencies.len() as f64 / started.elapsed().as_secs_f64();
    Ok(Measure { per_second, median_ms: median(latencies) })
}

pub struct Connection {
    pub socket: TcpStream,
    message: Vec<u8>,
}

impl Connection {
    pub async fn to(address: SocketAddr) -> Result<Self> {
        Self::over(TcpStream::connect(address).await?)
    }

    pub fn over(socket: TcpStream) -> Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self { socket, message: Vec::with_capacity(4096) })
    }

    pub async fn exchange(&mut self, request: &Request) -> Result<&[u8]> {
        self.socket.write_all(&request.bytes).await?;
        let answer = self.read_message().await?;
        let status = str::from_utf8(&answer[9..12])?.parse::<u16>()?;
        ensure!(status == request.expected_status, "{}", String::from_utf8_lossy(answer));
        Ok(answer)
    }

    /// One whole request or answer, with a stated length or in chunks.
    pub async fn read_message(&mut self) -> Result<&[u8]> {
        self.message.clear();
        loop {
            ensure!(self.socket.read_buf(&mut self.message).await? > 0, "the connection closed");
            let Some(line_end) = self.message.iter().position(|byte| *byte == b'\n') else {
                continue;
            };
            let (rest, mut headers) = (&self.message[line_end + 1..], [httparse::EMPTY_HEADER; 24]);
            let httparse::Status::Complete((head, headers)) =
                httparse::parse_headers(rest, &mut headers)?
            else {
                continue;
            };
            let length = headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
            let is_whole = match length {
                Some(length) => {
                    rest.len() >= head + str::from_utf8(length.value)?.parse::<usize>()?
                }
                None => rest.ends_with(b"\r\n0\r\n\r\n"),
            };
            if is_whole {
                return Ok(&self.message);
            }
        }
    }
}
