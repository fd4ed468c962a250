//! The documentation's table from requirements to tests.

use std::{fs, path::Path};

#[test]
fn every_test_that_the_table_of_requirements_names_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/rendezvous-requirements.md")).unwrap();
    let is_row = |line: &&str| {
        line.starts_with("| ") && !line.starts_with("| Requirement") && !line.starts_with("| ---")
    };
    let rows: Vec<&str> = page.lines().filter(is_row).collect();
    assert!(rows.len() > 40);
    for row in rows {
        let cell = row.trim_end_matches('|').rsplit('|').next().unwrap();
        let names: Vec<&str> = cell.split('`').skip(1).step_by(2).collect();
        assert!(!names.is_empty(), "no test is named in {row}");
        for name in names {
            let (file, test) = name.split_once("::").unwrap();
            let source =
                fs::read_to_string(root.join(format!("tests/relay/rendezvous/{file}.rs"))).unwrap();
            let is_test = ["]\nfn ", "]\nasync fn "]
                .iter()
                .any(|start| source.contains(&format!("{start}{test}()")));
            assert!(is_test, "there is no test {name}");
        }
    }
}
