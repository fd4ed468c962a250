#!/bin/sh
# Stands in for the README's two commands with what this run of the tests has built and is doing.
# .ci/long.d/readme runs them for real.
set -eu
case $* in
  'run --release -- serve')
    mkdir -p target/release
    ln -s "$BUILT" target/release/beacon-relay
    exec target/release/beacon-relay serve
    ;;
  'test --workspace') ;;
  *) echo "nothing stands in for: cargo $*" >&2 && exit 1 ;;
esac
