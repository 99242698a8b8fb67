#!/usr/bin/env bash
# Regenerates the report. `./run_all.sh --help` lists the options.
set -euo pipefail
export DRLIB_CALLED_FROM=$PWD
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")"

fail() {
  echo "Error: $*" >&2
  exit 1
}

# The copy of these two files marks a finished install of exactly these dependencies.
list_dependencies() { cat pyproject.toml constraints.txt; }
if ! list_dependencies | cmp -s - .venv/installed.txt; then
  version=$(<.python-version)
  is_ours() { [[ $("$1" --version 2>&1) == "Python $version."* ]]; }
  python=${PYTHON:-python$version}
  is_ours "$python" || fail "drlib needs Python $version. Name it, as in: PYTHON=python3 $0"
  echo "Installing the dependencies into .venv. This takes a few minutes, once."
  if ! { is_ours .venv/bin/python && [ -x .venv/bin/pip ]; }; then
    "$python" -m venv --clear .venv || fail "could not create .venv."
  fi
  .venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[report,test]" ||
    fail "could not install the dependencies; pip's message is above."
  list_dependencies >.venv/installed.txt
fi
export PATH="$PWD/.venv/bin:$PATH"

case "${1:-}" in
  --test)
    shift
    ruff check .
    ruff format --check .
    mypy
    exec python -m pytest --nbval --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
    ;;
  --lab)
    shift
    exec jupyter lab "$@"
    ;;
  *)
    exec python -m drlib.report "$@"
    ;;
esac
