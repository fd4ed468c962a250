//! The files that deploy the relay, run as far as they can be without systemd or Docker.

use std::{net::TcpListener, process::Stdio, time::Duration};

use beacon_relay::{DataDir, channel::http};
use reqwest::{Certificate, Client, StatusCode, header};
use tokio::process::{Child, Command};

use super::*;
use crate::support::until;

/// What follows `prefix` on the one line of `file` that starts with it.
fn setting(file: &str, prefix: &str) -> String {
    let text = pages::read(file);
    let found: Vec<_> = text.lines().filter_map(|line| line.strip_prefix(prefix)).collect();
    assert_eq!(found.len(), 1, "{prefix} in {file}");
    found[0].into()
}

/// Starts `words` with the built program, with `variables` moved to this home and to loopback.
async fn start(home: &Home, words: &[String], variables: &str) -> Child {
    assert!(words[0].ends_with("beacon-relay"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_beacon-relay"));
    command.env_clear().args(&words[1..]).args(["--listen", "127.0.0.1:0"]).kill_on_drop(true);
    for (name, value) in variables.split(' ').map(|it| it.split_once('=').unwrap()) {
        match name {
            "BEACON_RELAY_DATA_DIR" => command.env(name, home.path("")),
            _ => command.env(name, value),
        };
    }
    // Only a signal may reload it.
    let relay = command.env("BEACON_RELAY_NO_WATCH", "1").stderr(Stdio::null()).spawn().unwrap();
    until(async || DataDir::new(home.path("")).address().is_some()).await;
    relay
}

#[tokio::test]
#[ignore = "needs /bin/kill; .ci/live/deploy runs it"]
async fn live_deploy_the_units_commands_start_the_relay_and_reload_it() {
    let (home, unit) = (Home::with_config("").on_sqlite(), "deploy/beacon-relay.service");
    let words = |key| setting(unit, key).split(' ').map(String::from).collect::<Vec<_>>();
    let relay = start(&home, &words("ExecStart="), &setting(unit, "Environment=")).await;
    assert_eq!(home.json(&["status"])["agents"], 1);

    home.write("config.toml", listed(&sample::agent(1), true));
    let mut reload = Command::new("sh");
    reload
        .args(["-c", &setting(unit, "ExecReload=")])
        .env("MAINPID", relay.id().unwrap().to_string());
    assert!(reload.status().await.unwrap().success());
    until(async || home.json(&["status"])["agents"] == 2).await;
}

#[tokio::test]
async fn the_images_health_check_passes_only_while_its_command_runs() {
    let home = Home::new().on_sqlite();
    let words = |key| serde_json::from_str::<Vec<String>>(&setting("Dockerfile", key)).unwrap();
    let check = words("HEALTHCHECK CMD ");
    let is_healthy = || home.command(&[]).args(&check[1..]).output().unwrap().status.success();
    let command = [words("ENTRYPOINT "), words("CMD ")].concat();
    let mut relay = start(&home, &command, &setting("Dockerfile", "ENV ")).await;
    assert!(is_healthy());
    relay.kill().await.unwrap();
    assert!(!is_healthy());
}

#[test]
#[ignore = "needs zsh and fish; .ci/live/deploy runs it"]
fn live_deploy_shells_load_the_completions() {
    let home = Home::new();
    for (shell, commands, expected) in [
        ("bash", "source ./script; complete -p beacon-relay", "-F _beacon"),
        (
            "zsh",
            "autoload compinit; compinit -Du; source ./script; echo $_comps[beacon-relay]",
            "_beacon",
        ),
        ("fish", "source script; complete -C 'beacon-relay send --request-t'", "--request-type"),
    ] {
        home.write("script", home.stdout(&["completions", shell]));
        let mut command = std::process::Command::new(shell);
        command.args(["-c", commands]).current_dir(home.path("")).env("HOME", home.path(""));
        let output = command.output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
    }
}

const HOST: &str = "relay.example.org";

/// nginx with the page's block, changed only in its ports and its certificate's directory.
/// Returns a client that finds [`HOST`] on loopback, and the address to ask.
async fn nginx(home: &Home, daemon: &Daemon) -> (Child, Client, String) {
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(' '));
    openssl.args("-keyout privkey.pem -out fullchain.pem -subj /CN=relay".split(' '));
    openssl.args(["-addext", "basicConstraints=critical,CA:FALSE"]);
    openssl.args(["-addext", &format!("subjectAltName=DNS:{HOST}")]).current_dir(home.path(""));
    assert!(openssl.output().await.unwrap().status.success());

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = pages::only_block("docs/deployment.md", "nginx");
    for (written, here) in [
        ("listen 443", format!("listen {address}")),
        ("/etc/ssl/relay/", home.path("").display().to_string()),
        ("http://127.0.0.1:7420", daemon.url.clone()),
    ] {
        assert!(server.contains(written), "{written}");
        server = server.replace(written, &here);
    }
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let scratch = scratch.map(|name| format!("{name}_temp_path {name};")).concat();
    let process = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    home.write("nginx.conf", format!("{process} http {{ access_log off; {scratch} {server} }}"));
    let mut nginx = Command::from(installed("BEACON_RELAY_TEST_NGINX", "deploy"));
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home.path(""));
    let nginx = nginx.kill_on_drop(true).spawn().unwrap();

    let certificate = Certificate::from_pem(&std::fs::read(home.path("fullchain.pem")).unwrap());
    // This installs the TLS provider; the client below has none of its time limits.
    drop(http::client_builder());
    let client = Client::builder().no_proxy().resolve(HOST, address);
    let client = client.redirect(reqwest::redirect::Policy::none());
    let client = client.tls_certs_only([certificate.unwrap()]).build().unwrap();
    let url = format!("https://{HOST}:{}", address.port());
    until(async || client.get(format!("{url}/readyz")).send().await.is_ok()).await;
    (nginx, client, url)
}

#[tokio::test]
#[ignore = "needs nginx; .ci/live/deploy runs it"]
async fn live_deploy_the_pages_nginx_block_carries_the_dashboard_large_requests_and_idle_streams() {
    let home = home_with_peers(&pages::only_block("docs/deployment.md", "toml"));
    let daemon = home.serve();
    let beacon = peer_sends(&daemon, &["No."]).await.remove(0);
    let (_nginx, client, url) = nginx(&home, &daemon).await;
    let token = DataDir::new(home.path("")).token(Role::Operator).unwrap();
    let get = |path: &str| client.get(format!("{url}{path}")).bearer_auth(&token).send();
    let post = |path: &str| client.post(format!("{url}{path}"));

    let stranger = client.get(format!("{url}/v1/beacons")).send().await.unwrap();
    assert_eq!(stranger.status(), StatusCode::UNAUTHORIZED);
    let form = post("/sign-in").header(header::ORIGIN, &url).body(format!("token={token}"));
    let form = form.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    let signed_in = form.send().await.unwrap();
    let cookie = signed_in.headers()[header::SET_COOKIE].to_str().unwrap();
    assert!(cookie.contains("Secure"), "{cookie}");
    let page = client.get(&url).header(header::COOKIE, cookie.split(';').next().unwrap());
    assert!(page.send().await.unwrap().text().await.unwrap().contains(beacon.id_as_spelled()));

    let lines = (beacon.to_json() + &" ".repeat(32 * 1024) + "\n").repeat(64);
    let large = post("/v1/beacons").header(header::CONTENT_TYPE, "application/x-ndjson");
    let results = large.bearer_auth(&token).body(lines).send().await.unwrap().text().await.unwrap();
    assert_eq!(results.matches(r#""status":200"#).count(), 64, "{results}");

    // The timeouts under test are nginx's own, so this time has to pass.
    let mut events = get("/v1/events").await.unwrap();
    let idle = tokio::time::sleep(Duration::from_secs(90));
    let (long_poll, ()) = tokio::join!(get("/v1/beacons?state=escalated&wait=60"), idle);
    assert_eq!(long_poll.unwrap().status(), StatusCode::OK);
    let echo = sample::echo(&beacon, &sample::agent(2), Timestamp::now());
    daemon.client(Role::Agent).send_echo(beacon.id(), echo.to_json()).await.unwrap();
    // Heartbeats would take hours to fill a buffer.
    let mut heard = String::new();
    until(async || {
        heard += str::from_utf8(&events.chunk().await.unwrap().expect("it is open")).unwrap();
        heard.contains("event: echo")
    })
    .await;
}
