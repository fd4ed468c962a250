//! The reference pages against the program.

use std::collections::BTreeSet;

use serde_json::Value;

use super::*;

/// The spans in the first cell of each row of a page's tables.
fn row_heads(page: &str) -> Vec<String> {
    let text = pages::read(page);
    let cells = text.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    cells.flat_map(pages::spans).map(Into::into).collect()
}

/// Every command that has no subcommands or may go without them, such as `agents add`.
fn commands(home: &Home, parent: &str) -> Vec<String> {
    let help = help(home, parent);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.take_while(|line| !line.is_empty());
    let names = names.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut found = vec![];
    for name in names.filter(|name| !matches!(*name, "" | "help")) {
        found.extend(commands(home, format!("{parent} {name}").trim()));
    }
    if !help.contains(" <COMMAND>") {
        found.push(parent.into());
    }
    found
}

fn help(home: &Home, command: &str) -> String {
    home.stdout(&command.split_whitespace().chain(["--help"]).collect::<Vec<_>>())
}

/// The longest command that `usage` starts with.
fn command_of<'a>(usage: &str, commands: &'a [String]) -> Option<&'a String> {
    let starts = |command: &&String| format!("{usage} ").starts_with(&format!("{command} "));
    commands.iter().filter(starts).max_by_key(|command| command.len())
}

#[test]
fn every_command_has_its_row_and_the_pages_name_no_command_or_option_that_is_not_there() {
    let home = Home::new();
    let commands = commands(&home, "");
    let mut usages = row_heads("docs/commands.md");
    usages.retain(|usage| !usage.starts_with('-'));
    let with_a_row: BTreeSet<_> =
        usages.iter().filter_map(|it| command_of(it, &commands)).collect();
    assert_eq!(with_a_row, commands.iter().collect());

    for page in ["README.md", "docs/agents.md", "docs/operators.md", "docs/archivists.md"] {
        let prose: String = pages::read(page).split("```").step_by(2).collect();
        usages.extend(
            pages::spans(&prose).filter_map(|it| Some(it.strip_prefix("beacon-relay ")?.into())),
        );
    }
    for usage in usages {
        let command =
            command_of(&usage, &commands).unwrap_or_else(|| panic!("no command: {usage}"));
        let words = usage.split([' ', '[', ']', '(', ')']);
        for option in words.filter(|word| word.starts_with("--")) {
            assert!(help(&home, command).split_whitespace().any(|it| it == option), "{usage}");
        }
    }
}

#[tokio::test]
async fn the_table_of_routes_has_exactly_those_of_the_openapi_description() {
    let home = Home::new();
    let daemon = home.serve();
    let http = beacon_relay::channel::http::client_builder().build().unwrap();
    let answer = http.get(format!("{}/openapi.json", daemon.url)).send().await.unwrap();
    let description: Value = answer.json().await.unwrap();
    // The description leaves out the dashboard, and itself.
    let mut described = BTreeSet::from(["GET /", "GET /openapi.json"].map(String::from));
    for (path, methods) in description["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys();
        described.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let rows = row_heads("docs/api.md").into_iter().filter(|span| span.contains(" /"));
    assert_eq!(rows.collect::<BTreeSet<_>>(), described);
}

#[test]
fn completions_need_no_data_directory_and_name_the_commands() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = home.stdout(&["completions", shell, "--config", "missing.toml"]);
        assert!(script.contains("mcp") && script.contains("request-type"), "{shell}");
    }
    assert_eq!(home.run(&["completions", "cmd"]).status.code(), Some(2));
}
