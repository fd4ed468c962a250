//! Just enough of an SMTP server (RFC 5321), with no TLS.

use std::sync::{Arc, Mutex};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(Default)]
struct State {
    mails: Vec<String>,
    recipients: Vec<String>,
    refusal: Option<&'static str>,
}

pub struct Mailbox {
    pub port: u16,
    state: Arc<Mutex<State>>,
    _stop: DropGuard,
}

impl Mailbox {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, stop) = (listener.local_addr().unwrap().port(), CancellationToken::new());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream, shared.clone()));
            }
        }));
        Self { port, state, _stop: stop.drop_guard() }
    }

    /// As they came, but with the soft line breaks of quoted-printable undone.
    pub fn mails(&self) -> Vec<String> {
        self.state.lock().unwrap().mails.iter().map(|mail| mail.replace("=\n", "")).collect()
    }

    pub fn recipients(&self) -> Vec<String> {
        self.state.lock().unwrap().recipients.clone()
    }

    /// While set, it is the answer to `MAIL FROM`.
    pub fn refuse_with(&self, reply: Option<&'static str>) {
        self.state.lock().unwrap().refusal = reply;
    }
}

async fn converse(stream: TcpStream, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    writer.write_all(b"220 ready\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        let reply = match line.split([' ', ':']).next().unwrap() {
            "MAIL" => state.lock().unwrap().refusal.unwrap_or("250 ok"),
            "RCPT" => {
                state.lock().unwrap().recipients.push(line.replace("RCPT TO:", ""));
                "250 ok"
            }
            "DATA" => {
                writer.write_all(b"354 go on\r\n").await?;
                let mut mail = String::new();
                while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                    mail += &(line + "\n");
                }
                state.lock().unwrap().mails.push(mail);
                "250 taken"
            }
            "EHLO" | "NOOP" => "250 ok",
            "QUIT" => "221 bye",
            _ => "502 not implemented",
        };
        writer.write_all(format!("{reply}\r\n").as_bytes()).await?;
    }
    Ok(())
}
