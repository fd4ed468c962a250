//! An MCP host that speaks JSON-RPC by hand to the real binary.

use std::{process::Stdio, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::support::Home;

pub struct Host {
    server: Child,
    answers: Lines<BufReader<ChildStdout>>,
    requests: u64,
}

impl Host {
    pub async fn of(home: &Home) -> Self {
        Self::start(home.command(&["mcp"])).await
    }

    pub async fn start(command: std::process::Command) -> Self {
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut server = command.spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut host = Self { server, answers, requests: 0 };
        let client = json!({"name": "test", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(host.ask("initialize", hello).await["serverInfo"]["name"], "beacon-relay");
        host.write(json!({"method": "notifications/initialized"})).await;
        host
    }

    pub async fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        self.server.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
    }

    /// Returns the request's id.
    pub async fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.write(json!({"id": self.requests, "method": method, "params": params})).await;
        self.requests
    }

    /// The result of the next answer, which must be to this request.
    pub async fn answer_to(&mut self, id: u64) -> Value {
        let line = tokio::time::timeout(Duration::from_secs(120), self.answers.next_line());
        let line = line.await.unwrap().unwrap().expect("the server is still there");
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        assert!(answer["id"] == id && answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    pub async fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        self.answer_to(id).await
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result =
            self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await;
        assert_eq!(result["isError"], false, "{result}");
        let text = result["content"][0]["text"].as_str().unwrap();
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), result["structuredContent"]);
        result["structuredContent"].take()
    }

    /// Asserts that the call is a tool error that says all of `parts`.
    pub async fn refuses(&mut self, tool: &str, arguments: Value, parts: &[&str]) {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await;
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(result["isError"] == true && parts.iter().all(|it| text.contains(it)), "{result}");
    }

    /// Closes the server's input, as a host does when it is done.
    pub async fn ends_well(mut self) -> bool {
        self.server.wait().await.unwrap().success()
    }
}

/// The text inside the tags of an untrusted string, which must not be cut.
#[track_caller]
pub fn inside(marked: &Value) -> &str {
    let (tag, rest) = marked.as_str().unwrap().split_once('>').unwrap();
    let tag = tag.strip_prefix("<untrusted-").unwrap_or_else(|| panic!("{marked} is not marked"));
    let (text, after) = rest.split_once(&format!("</untrusted-{tag}>")).unwrap();
    assert_eq!(after, "", "{marked}");
    text
}
