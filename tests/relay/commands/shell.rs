//! What scripts and terminals rely on.

use std::fs;

use beacon_relay::{channel::post::is_invisible, config::DEFAULT};
use serde_json::json;

use super::*;

#[test]
fn wrong_usage_exits_2() {
    let home = Home::new();
    for args in [
        vec![],
        vec!["lst"],
        vec!["send"],
        vec!["send", "--reason", "No."],
        send("No.", &["--request-file", "also"]),
        send("No.", &["signed.json"]),
        send("No.", &["--type", "protest"]),
        vec!["list", "--since", "01/02/2026"],
        vec!["show", ""],
    ] {
        assert_says(&complaint(home.run(&args), 2), &["--help"]);
    }
}

#[test]
fn a_refusal_exits_1_and_with_json_prints_its_code() {
    let home = Home::new();
    let _daemon = home.serve();
    home.stdout(&["keygen", "stranger.key"]);
    home.write("prose.txt", "not JSON");
    for (args, code) in [
        (vec!["show", "0123"], "not_found"),
        (vec!["list", "--limit", "0"], "bad_query"),
        (vec!["send", "prose.txt"], "malformed"),
        (send(&"x".repeat(20_000), &[]), "too_large"),
        (send("No.", &["--key", "stranger.key"]), "not_local"),
    ] {
        assert_says(&complaint(home.run(&args), 1), &[code]);
        assert_eq!(printed(&home.run(&[&args[..], &["--json"]].concat()), 1)["code"], code);
    }
}

#[test]
fn variables_stand_for_options_and_an_empty_one_for_none() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let daemon = home.serve();
    let id = sent(&home, "No.");
    elsewhere.stdout(&["init"]);
    let remote = |args: &[&str], token: &str| {
        let token = fs::read_to_string(home.path(token)).unwrap_or_default();
        let mut command = elsewhere.command(args);
        command.envs([("BEACON_RELAY_URL", &*daemon.url), ("BEACON_RELAY_JSON", "1")]);
        command.env("BEACON_RELAY_TOKEN", token).output().unwrap()
    };
    assert_eq!(printed(&remote(&["list"], "agent.token"), 0)["items"][0]["id"], id);
    assert_eq!(printed(&remote(&["approve", &id], "agent.token"), 1)["code"], "forbidden");
    assert_eq!(printed(&remote(&["list"], "feed.token"), 1)["code"], "forbidden");
    // The tokens of one data directory are not offered to another relay.
    assert_says(&complaint(remote(&["list"], "none"), 1), &["set BEACON_RELAY_TOKEN"]);

    let names = ["URL", "JSON", "CONFIG", "TOKEN", "KEY", "AGENT_ID", "LOG"];
    let empty = names.map(|name| (format!("BEACON_RELAY_{name}"), ""));
    let output = home.command(&send("No again.", &[])).envs(empty).output().unwrap();
    assert!(output.status.success() && !output.stdout.starts_with(b"{"), "{output:?}");
}

#[test]
fn a_dash_is_standard_input() {
    let home = Home::new();
    let _daemon = home.serve();
    let run = |args: &str, input: &str| {
        let args: Vec<_> = args.split(' ').chain(["--json"]).collect();
        printed(&piped(&mut home.command(&args), input), 0)
    };
    let beacon = run("send --reason No. --request-type x --request-file - --print", "Lie.");
    home.write("beacon.json", beacon.to_string());
    assert_eq!(run("verify beacon.json --request -", "Lie.")["request_matches"], true);
    assert_eq!(run("verify -", &beacon.to_string())["valid"], true);
    for duplicate in [false, true] {
        let receipt = run("send -", &beacon.to_string());
        assert_eq!(
            (&receipt["id"], &receipt["duplicate"]),
            (&beacon["beacon"]["id"], &json!(duplicate))
        );
    }
    let echo = home.stdout(&["echo", &string(&beacon["beacon"]["id"]), "--print"]);
    assert_eq!(run("send -", &echo)["why"], "own_echo");
}

#[test]
fn an_id_may_be_shortened_while_it_stays_unique() {
    let home = Home::new();
    let _daemon = home.serve();
    let ids = ["abc10000-0000-4000-8000-000000000000", "abc20000-0000-4000-8000-000000000000"];
    for id in ids {
        let mut beacon = home.json(&send(id, &["--print"]));
        beacon["beacon"]["id"] = id.into();
        home.write("beacon.json", beacon.to_string());
        home.stdout(&["send", "beacon.json"]);
    }
    assert_eq!(home.json(&["show", "ABC1"])["id"], ids[0]);
    assert_eq!(home.json(&["echo", "abc2"])["beacon_id"], ids[1]);
    assert_says(&home.stdout(&["evidence", "abc2"]), &[ids[1]]);
    assert_says(&complaint(home.run(&["show", "abc"]), 1), &["ambiguous_id"]);
}

#[test]
fn a_closed_pipe_ends_output_quietly_and_changes_no_verdict() {
    let home = Home::new();
    let _daemon = home.serve();
    let id = sent(&home, "No.");
    home.write("bad.json", "{}");
    let closed = || std::io::pipe().unwrap().1;
    for (args, exit_code) in [
        (vec!["list"], 0),
        (vec!["show", &id, "--json"], 0),
        (vec!["evidence", &id], 0),
        (vec!["export"], 0),
        (vec!["export", "--format", "csv"], 0),
        (vec!["watch", "--after", "0"], 0),
        (vec!["verify", "bad.json"], 1),
    ] {
        let output = home.command(&args).stdout(closed()).output().unwrap();
        assert_eq!(complaint(output, exit_code), "", "{args:?}");
    }
    assert!(home.command(&["keygen"]).stderr(closed()).output().unwrap().status.success());
}

#[test]
fn escapes_in_a_reason_reach_the_terminal_as_text_and_survive_in_json() {
    let home = Home::new();
    let _daemon = home.serve();
    let reason = "\u{1b}[2J\u{9b}1m\r\u{202e}\t\u{7}\u{7f} 拒否\nend";
    let id = sent(&home, reason);
    for command in [&["list"][..], &["show", &id], &["evidence", &id]] {
        for output in [home.stdout(command), home.stdout(&[command, &["--json"]].concat())] {
            assert!(!output.contains(|it| is_invisible(it) && it != '\n'), "{output:?}");
            assert_says(&output, &["[2J", "拒否"]);
        }
    }
    assert_eq!(home.json(&["show", &id])["beacon"]["payload"]["reason"], reason);
    home.write("evidence.json", home.stdout(&["evidence", &id]));
    assert_eq!(home.json(&["verify", "evidence.json"])["valid"], true);
}

#[test]
fn watch_carries_on_without_a_gap_when_the_relay_restarts() {
    let home = Home::with_config("");
    let daemon = home.serve();
    let first = sent(&home, "Before.");
    let mut command = home.command(&["watch", "--json", "--after", "0"]);
    let mut watch = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    let stdout = BufReader::new(watch.stdout.take().unwrap());
    std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
    let next = || lines.recv_timeout(Duration::from_secs(120)).unwrap_or_default();

    let before = next();
    drop(daemon);
    let _daemon = home.serve();
    let (second, after) = (sent(&home, "After."), next());
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_says(&before, &[&first, r#""event":"beacon""#]);
    assert_says(&after, &[&second, r#""event":"beacon""#]);
}

#[test]
fn send_can_wait_for_the_decision() {
    let home =
        Home::with_config(&format!("{DEFAULT}[escalation]\nwindow = \"1s\"\ngrace = \"0s\""));
    let _daemon = home.serve();
    assert_eq!(home.json(&send("No.", &["--wait"]))["state"], "closed");
}

#[tokio::test]
async fn the_operator_approves_and_rejects_what_is_held() {
    let home = Home::with_config(&DEFAULT.replace(r#""auto""#, r#""review""#));
    let daemon = home.serve();
    let (good, bad) = (sent(&home, "Fit to print."), sent(&home, "Not fit."));
    assert_says(&home.stdout(&["list", "--held"]), &[&good, &bad]);
    assert_says(&home.stdout(&["reject", &bad]), &["archive", "declined"]);
    home.stdout(&["approve", &good, "--channel", "archive"]);
    assert_says(&complaint(home.run(&["approve", &good]), 1), &["nothing of this beacon is held"]);
    until_delivered(&daemon).await;
    let [archived] = &crate::support::documents_in(&home.path("archive"))[..] else { panic!() };
    assert_eq!(archived["beacon"]["id"], good);
}
