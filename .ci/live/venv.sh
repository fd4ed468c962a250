# shellcheck shell=bash
# For the scripts here that need Python packages.

# venv NAME PACKAGE... sets VENV to a cached environment that has exactly these packages.
venv() {
  VENV=${BEACON_RELAY_CI_CACHE:-$HOME/.cache/beacon-relay-ci}/$1
  shift
  if [[ "$(cat "$VENV/installed" 2>/dev/null)" != "$*" ]]; then
    python3 -m venv --clear "$VENV"
    "$VENV/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$VENV/installed"
  fi
}

lint_python() {
  "$VENV/bin/ruff" check --no-cache --target-version py311 "$@"
  "$VENV/bin/ruff" format --no-cache --diff "$@"
}
