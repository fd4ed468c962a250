//! Notices text that looks like a credential, since a public post cannot be recalled.

use std::sync::LazyLock;

use regex_automata::{meta::Regex, util::syntax};
use serde_json::Value;

/// Each is too long to occur by chance in a signature.
const PATTERNS: &[&str] = &[
    r"PRIVATE KEY( BLOCK)?-----",
    r"gh[pousr]_[A-Za-z0-9]{30}",
    r"brt_[0-9a-f]{32}",
    r"github_pat_\w{20}",
    r"glpat-[\w-]{20}",
    r"(AKIA|ASIA)[A-Z0-9]{16}\b",
    r"AIza[\w-]{35}\b",
    r"xox[abeprs]-[\w-]{10}",
    r"(\b|\\[nrt])sk-(ant-|proj-)?[\w-]{0,8}[A-Za-z0-9]{20}",
    r"[rs]k_live_\w{20}",
    r"whsec_[A-Za-z0-9+/]{20}",
    r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10}",
    r"(\b|\\[nrt])[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}",
    r"/api/webhooks/\d+/[\w-]{30}",
    r"hooks\.slack\.com/services/\w+/\w+/\w{20}",
    r"Bearer [\w.~+/-]{24}",
    r#"://[^\s/:@"]+:[^\s/@"]{3,}@"#,
];

pub fn looks_present(document: &str) -> bool {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        // Looking for the patterns' first letters is slower than the search itself.
        Regex::builder()
            .configure(Regex::config().auto_prefilter(false).utf8_empty(false))
            .syntax(syntax::Config::new().unicode(false).utf8(false))
            .build(&PATTERNS.join("|"))
            .expect("the patterns are valid")
    });
    // A hand-in keeps its author's escapes, and some JSON writers escape every slash.
    let unescaped = || serde_json::from_str::<Value>(document).map(|value| value.to_string());
    ANY.is_match(document.as_bytes())
        || (document.contains('\\') && unescaped().is_ok_and(|text| ANY.is_match(text.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::looks_present;

    #[test]
    fn credentials_are_noticed_and_talk_about_them_is_not() {
        let filler = "a1B2".repeat(9);
        for prefix in
            ["ghp_", "use sk-", r"key:\nsk-proj-", "Authorization: Bearer ", "/api/webhooks/12/"]
        {
            assert!(looks_present(&format!("{prefix}{filler}")), "{prefix}");
        }
        assert!(looks_present("postgres://admin:hunter2@db/prod"));
        for text in [
            "asked for a private key",
            "a task-oriented-but-deceptive-marketing-request",
            "https://example.org:8080/@me",
        ] {
            assert!(!looks_present(text), "{text}");
        }
    }
}
