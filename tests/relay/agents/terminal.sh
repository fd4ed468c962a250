# shellcheck shell=sh
# What comes before a page's commands: any failure ends the run, and a relay gets a terminal of its own.
set -eux
relay=

stop_relay() {
  [ -z "$relay" ] || { kill "$relay" && wait "$relay"; }
}
trap stop_relay EXIT

# Runs a command that serves, in place of the one before, and returns once it listens.
in_another_terminal() {
  stop_relay
  : >"$HOME/relay.log"
  "$@" 2>>"$HOME/relay.log" &
  relay=$!
  set +x
  until grep -q 'listening on' "$HOME/relay.log"; do
    kill -0 "$relay" || { cat "$HOME/relay.log" >&2 && exit 1; }
    sleep 0.1
  done
  set -x
}
