# shellcheck shell=bash
# What the scripts share. They source it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/bursar # Outside the checkout, so that a fresh clone gains from it too.
PYTHON=/usr/bin/python3                              # Debian's own, which has Debian's modules.
export ROOT CACHE PYTHON

say() { echo "${0##*/}: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

# Prints the calling script's opening comment, and exits with the given code.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
  exit "$1"
}

# One job for each core, as far as memory allows: a folder can take 2 GiB to compile.
job_count() {
  local cores fit
  cores=$(nproc)
  fit=$(awk '/^MemTotal/ { print int($2 / 2097152) }' /proc/meminfo)
  echo $((fit < 1 ? 1 : fit < cores ? fit : cores))
}

# The linters and the benchmark of web/ need more of npm's packages than the build does.
install_web_tools() (
  cd "$ROOT/web" || exit
  exec {lock}<package-lock.json
  flock "$lock"
  [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
    npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error >&2
)

# configure FOLDER CMAKE_ARGUMENTS...: silent unless it fails.
configure() {
  local folder=$1 output
  shift
  output=$(cmake -S "$ROOT" -B "$folder" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "$@" 2>&1) ||
    fail "cannot configure $folder:"$'\n'"$output"
}

# compile FOLDER TARGET...
compile() {
  local folder=$1
  shift
  CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=1 ninja -C "$folder" -j "$(job_count)" "$@"
}
