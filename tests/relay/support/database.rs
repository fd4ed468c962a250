//! While `BEACON_RELAY_TEST_DATABASE_URL` is set, each relay of a test keeps its store in a schema
//! of its own there. `.ci/live/postgres` runs the tests that way.

use std::{fs, path::Path, process::Command};

use beacon_relay::{DataDir, config::ConfigFile};

const SERVER: &str = "BEACON_RELAY_TEST_DATABASE_URL";
/// Kept in the data directory, so that every way of opening it finds the same store.
const URL_FILE: &str = ".test-database-url";

/// Gives the data directory a schema, if the tests run on PostgreSQL.
pub fn assign(data_dir: &Path) {
    if std::env::var_os(SERVER).is_some() {
        share(&new_schema(), data_dir);
    }
}

pub fn share(url: &str, data_dir: &Path) {
    fs::write(data_dir.join(URL_FILE), url).unwrap();
}

/// For a test that is about SQLite's files.
pub fn keep_on_sqlite(data_dir: &Path) {
    _ = fs::remove_file(data_dir.join(URL_FILE));
}

pub fn url_of(data_dir: &Path) -> Option<String> {
    fs::read_to_string(data_dir.join(URL_FILE)).ok()
}

/// The URL of an empty schema.
pub fn new_schema() -> String {
    let server = std::env::var(SERVER).unwrap_or_else(|_| panic!("{SERVER} is not set"));
    let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
    psql(&server, &format!("CREATE SCHEMA {schema}"));
    format!("{server}?options=-csearch_path%3D{schema}")
}

pub fn psql(url: &str, sql: &str) -> String {
    let output = Command::new("psql").args([url, "-qAtXc", sql]).output().unwrap();
    assert!(output.status.success(), "{sql}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The data directory's configuration, for opening its relay in this process.
pub fn config_file(data_dir: &DataDir) -> ConfigFile {
    let path = data_dir.config_file();
    let store = url_of(data_dir.path()).map(|url| format!("database_url = {url:?}\n"));
    ConfigFile::parse(&(store.unwrap_or_default() + &fs::read_to_string(&path).unwrap()), &path)
        .unwrap()
}
