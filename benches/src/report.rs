//! Figures, and the Markdown tables that show them.

use std::time::Instant;

/// The values that rounds gave for each named measurement, in order of first appearance.
#[derive(Default)]
pub struct Figures(Vec<(String, Vec<f64>)>);

impl Figures {
    pub fn add(&mut self, name: &str, value: f64) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, values)) => values.push(value),
            None => self.0.push((name.to_owned(), vec![value])),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn median(&self, name: &str) -> f64 {
        let (_, values) = self.0.iter().find(|(known, _)| known == name).expect("it was measured");
        median(values.clone())
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn table<const N: usize>(
    title: &str,
    columns: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(N));
    rows.into_iter().for_each(|row| println!("| {} |", row.join(" | ")));
}

/// Milliseconds at two sizes.
pub fn side_by_side(title: &str, sizes: [usize; 2], small: &Figures, large: &Figures) {
    let rows = small.names().map(|name| {
        let (small, large) = (small.median(name), large.median(name));
        let ratio = format!("{:.1}", large / small);
        [name.to_owned(), format!("{small:.2} ms"), format!("{large:.2} ms"), ratio]
    });
    table(title, ["call", &sizes[0].to_string(), &sizes[1].to_string(), "ratio"], rows);
}
