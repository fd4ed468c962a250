//! The metrics of one scrape.

use std::sync::atomic::AtomicU64;

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

pub type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Sheet(Registry);

impl Sheet {
    pub fn gauge(&mut self, name: &str, help: &str, value: f64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    pub fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    /// Of values with the same labels, `merge` makes one.
    pub fn gauges(
        &mut self,
        name: &str,
        help: &str,
        merge: fn(f64, f64) -> f64,
        values: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in values {
            let earlier = family.get(&labels).map(|gauge| gauge.get());
            family.get_or_create(&labels).set(earlier.map_or(value, |it| merge(it, value)));
        }
        self.0.register(name, help, family);
    }

    /// Values with the same labels are added up.
    pub fn counters(
        &mut self,
        name: &str,
        help: &str,
        values: impl IntoIterator<Item = (Labels, u64)>,
    ) {
        let family = Family::<Labels, Counter>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.0).expect("a string can be written to");
        text
    }
}
