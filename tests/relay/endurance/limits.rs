//! The table of limits in `docs/reliability.md` says what the code says.

use std::{fs, path::Path};

fn sources_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| sources_under(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => {
            fs::read_to_string(path).unwrap()
        }
        Err(_) => String::new(),
    }
}

/// The value of a constant that is a product or a duration, in bytes or seconds.
fn value_in(sources: &str, name: &str) -> u64 {
    let definitions: Vec<_> = sources.split(&format!("const {name}:")).skip(1).collect();
    let [definition] = definitions[..] else {
        panic!("{name} is defined {} times", definitions.len())
    };
    let expression = definition.split(['=', ';']).nth(1).unwrap().replace('_', "");
    let factor = |text: &str| match text.trim().rsplit("::").next().unwrap() {
        "fromsecs" => 1,
        "frommins" => 60,
        "fromhours" => 3600,
        number => number.parse().unwrap_or_else(|_| panic!("{name} = {expression}")),
    };
    expression.split(['*', '(', ')']).filter(|it| !it.trim().is_empty()).map(factor).product()
}

fn stated_value(text: &str) -> u64 {
    let (number, unit) = text.split_once(' ').unwrap_or((text, ""));
    let units = [("", 1), ("KiB", 1 << 10), ("MiB", 1 << 20), ("s", 1), ("min", 60), ("h", 3600)];
    let (_, scale) = units.into_iter().find(|(name, _)| *name == unit).expect(text);
    number.replace(',', "").parse::<u64>().expect(text) * scale
}

#[test]
fn each_documented_limit_has_the_value_of_its_constant() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/reliability.md")).unwrap();
    let table = page.split("\n## ").find(|section| section.starts_with("Limits")).unwrap();
    let rows: Vec<_> = table.lines().filter(|line| line.ends_with("` |")).collect();
    assert!(rows.len() > 30, "{table}");
    for row in rows {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let (place, name) = cells[4].trim_matches('`').split_once(' ').expect(row);
        assert_eq!(
            stated_value(cells[2]),
            value_in(&sources_under(&root.join(place)), name),
            "{row}"
        );
    }
}
