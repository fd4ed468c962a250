//! Reading the documentation.

use super::in_repository;

pub struct Block {
    pub language: String,
    pub text: String,
}

pub fn read(page: &str) -> String {
    std::fs::read_to_string(in_repository(page)).unwrap()
}

/// Every fenced block. A page with code in any other form is refused, so that none goes unseen.
pub fn blocks(page: &str) -> Vec<Block> {
    let (text, mut blocks) = (read(page), vec![]);
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(language) = line.strip_prefix("```") {
            let inside = lines.by_ref().take_while(|line| *line != "```");
            let text = inside.flat_map(|line| [line, "\n"]).collect();
            blocks.push(Block { language: language.into(), text });
        } else {
            let is_code = line.starts_with("    ") || line.contains("```") || line.contains("~~~");
            assert!(!is_code, "{page} has code outside a plain fence: {line}");
        }
    }
    blocks
}

pub fn only_block(page: &str, language: &str) -> String {
    let mut found = blocks(page);
    found.retain(|block| block.language == language);
    assert_eq!(found.len(), 1, "{language} blocks in {page}");
    found.remove(0).text
}

/// What stands between backticks.
pub fn spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}
