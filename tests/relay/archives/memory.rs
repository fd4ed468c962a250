//! The peak memory of `export` and `import`, at two sizes ten times apart.

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Write},
    process::Command,
};

use beacon_relay_testkit::{TestClock, sample};
use jiff::SignedDuration;

use crate::support::{Home, binary, listed};

/// In MiB. What the command prints goes to the file `out`.
fn peak(home: &Home, args: &[&str]) -> u64 {
    let mut time = Command::new("time");
    time.args(["-f", "%M"]).arg(binary()).arg("--data-dir").arg(home.path(""));
    let output = time.args(args).stdout(File::create(home.path("out")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let log = String::from_utf8(output.stderr).unwrap();
    log.lines().last().unwrap().parse::<u64>().unwrap() / 1024
}

/// Of `export`, and of the `import` of what it wrote.
fn peaks(records: usize) -> [u64; 2] {
    let author = sample::agent(1);
    let [first, second] = [(); 2].map(|()| Home::with_config(&listed(&author, false)));
    let mut lines = BufWriter::new(File::create(first.path("lines")).unwrap());
    for number in 0..records {
        let time = TestClock::START - SignedDuration::from_secs(number as i64);
        writeln!(lines, "{}", sample::beacon(&author, "No.", time).to_json()).unwrap();
    }
    lines.flush().unwrap();
    first.stdout(&["import", "lines"]);
    let export = peak(&first, &["export"]);
    assert_eq!(BufReader::new(File::open(first.path("out")).unwrap()).lines().count(), records);
    let import = peak(&second, &["import", first.path("out").to_str().unwrap()]);
    let megabytes = first.path("out").metadata().unwrap().len() >> 20;
    println!("{records} records, {megabytes} MiB: export {export} MiB, import {import} MiB");
    [export, import]
}

#[test]
#[ignore = "needs GNU time, and takes minutes"]
fn long_export_and_import_use_flat_memory() {
    // The allocator keeps freed chunks for a while. The larger file has 88 MiB.
    const LEEWAY_MIB: u64 = 40;
    for (small, large) in peaks(10_000).into_iter().zip(peaks(100_000)) {
        assert!(large <= small + LEEWAY_MIB, "{small} MiB grew to {large} MiB");
    }
}
