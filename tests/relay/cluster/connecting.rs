//! `database_url`: TLS, and a password that is never shown.

use super::*;

fn home_with(url: &str) -> Home {
    Home::with_config(&format!("database_url = \"{url}\"\n")).on_sqlite()
}

#[test]
fn a_bad_database_url_is_explained_without_its_password() {
    for (url, cause) in [
        ("mysql://relay:hunter2@127.0.0.1/relay", "must be like postgres://"),
        ("postgres://relay:x@hunter2@127.0.0.1/relay", "percent-encoded"),
        ("postgres://relay:x?hunter2@127.0.0.1/relay", "percent-encoded"),
        ("postgres://relay@127.0.0.1/relay&password=hunter2", "must be like postgres://"),
        ("postgres://relay@127.0.0.1?dbname=relay?Password=hunter2", "must be like postgres://"),
        ("postgres://relay@127.0.0.1/relay?hunter2=1", "known parameters"),
        ("postgres://relay:hunter2@127.0.0.1/relay?sslmode=prefer", "sslmode must be"),
        ("postgres://relay:hunter2@127.0.0.1/relay?sslrootcert=absent.pem", "absent.pem"),
        ("postgres://relay:hunter2@127.0.0.1/relay?sslrootcert=config.toml", "no PEM certificate"),
    ] {
        for command in ["serve", "check"] {
            let said = home_with(url).failure(&[command]);
            assert!(said.contains("database_url") && said.contains(cause), "{url}: {said}");
            assert!(!said.contains("hunter2"), "{said}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_tls_is_used_and_the_certificate_is_verified() {
    let url = database::new_schema();
    let trusting = |file| {
        let roots = server_file(file);
        format!("{url}&application_name=tls&sslmode=verify-full&sslrootcert={}", roots.display())
    };
    for url in [trusting("stranger.crt"), format!("{url}&sslmode=require")] {
        let said = home_with(&url).failure(&["serve"]);
        assert!(said.contains("certificate"), "{said}");
    }
    let home = home_with(&trusting("server.crt"));
    let daemon = home.serve();
    daemon.client(Role::Operator).status().await.unwrap();
    let sql = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'tls'";
    assert_eq!(database::psql(&url, sql), "t");
    let password = std::fs::read_to_string(server_file("password")).unwrap();
    assert!(!daemon.terminate().1.contains(password.trim()));
}

#[test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
fn live_postgres_a_wrong_password_a_missing_store_and_a_newer_one_are_explained() {
    let url = database::new_schema();
    let password = std::fs::read_to_string(server_file("password")).unwrap();
    for command in ["serve", "check"] {
        let said = home_with(&url.replace(password.trim(), "hunter2")).failure(&[command]);
        assert!(
            said.contains("password authentication failed") && !said.contains("hunter2"),
            "{said}"
        );
    }

    let home = home_with(&url);
    home.stdout(&["check"]);
    assert!(home.failure(&["export"]).contains("there is no store"));
    let daemon = home.serve();
    database::psql(&url, "UPDATE store_format SET format = 99");
    let send = ["send", "--request-type", "fraud", "--request", "text", "--reason", "text"];
    assert!(home.failure(&send).contains("format 99"));
    drop(daemon);
    for command in ["serve", "export", "check"] {
        assert!(home.failure(&[command]).contains("format 99"));
    }
}
