//! The API against its own description.

use super::*;

#[tokio::test]
#[ignore = "needs Schemathesis; .ci/live/openapi runs it"]
async fn live_openapi_schemathesis_finds_no_error_and_no_answer_that_is_not_described() {
    let fuzzing = in_repository("tests/relay/agents/fuzzing");
    let home = home_with_peers(&std::fs::read_to_string(fuzzing.join("relay.toml")).unwrap());
    let daemon = home.serve();
    let beacon = peer_sends(&daemon, &[sample::AWKWARD_REASON, "No."]).await.remove(0);
    let echo = sample::echo(&beacon, &sample::agent(2), Timestamp::now());
    daemon.client(Role::Agent).send_echo(beacon.id(), echo.to_json()).await.unwrap();

    let token = std::fs::read_to_string(home.path("operator.token")).unwrap();
    let mut fuzzer = installed("BEACON_RELAY_TEST_SCHEMATHESIS", "openapi");
    fuzzer.arg("--config-file").arg(fuzzing.join("schemathesis.toml"));
    fuzzer.env("SCHEMATHESIS_HOOKS", fuzzing.join("hooks.py"));
    fuzzer.args(["run", &format!("{}/openapi.json", daemon.url)]).current_dir(home.path(""));
    fuzzer.envs([("TOKEN", token.trim()), ("BEACON_ID", beacon.id_as_spelled())]);
    assert!(fuzzer.status().unwrap().success());
    let listed = home.json(&["list", "--limit", "1000"]);
    assert!(listed["items"].as_array().unwrap().len() > 2, "none of its beacons was accepted");

    let (status, log) = daemon.terminate();
    assert!(status.success() && !log.contains("panicked"), "{log}");
    assert_eq!(home.json(&["audit"])["ok"], true);
}
