# shellcheck shell=bash
# Installs the outside programs that the checks use, at pinned versions and outside the checkout.
# Source it from the repository root, under `set -e`.

export TENON_TOOLS=${TENON_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tenon-interop}

# need_conda NAME=VERSION[=BUILD]: puts that conda-forge package first on PATH.
need_conda() {
  local manager prefix=$TENON_TOOLS/conda/${1//[=*]/-}
  if [ ! -e "$prefix/.complete" ]; then
    if ! manager=$(command -v micromamba || command -v conda); then
      echo "Installing $1 needs micromamba or conda on PATH." >&2
      return 1
    fi
    echo "Installing $1 in $prefix." >&2
    rm -rf "$prefix"
    "$manager" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2
    touch "$prefix/.complete"
  fi
  PATH=$prefix/bin:$PATH
}

# need_node: puts a Node that runs TypeScript, and the packages of tests/interop, on PATH.
need_node() {
  local dir
  need_conda nodejs=24.16.0
  dir=$TENON_TOOLS/npm/$(cat tests/interop/package{,-lock}.json | git hash-object --stdin)
  if [ ! -e "$dir/.complete" ]; then
    mkdir -p "$dir"
    cp tests/interop/package{,-lock}.json "$dir"
    (cd "$dir" && npm ci --ignore-scripts --no-audit --no-fund >&2)
    touch "$dir/.complete"
  fi
  # Node looks for packages only beside the importing file and above it.
  rm -rf tests/interop/node_modules
  ln -s "$dir/node_modules" tests/interop/node_modules
  PATH=$dir/node_modules/.bin:$PATH
}

need_wasm_target() {
  [ -d "$(rustc --print target-libdir --target wasm32-wasip2)" ] || rustup target add wasm32-wasip2
}

# need_pypi NAME==VERSION…: puts an environment with those packages first on PATH.
need_pypi() {
  local dir
  dir=$TENON_TOOLS/pypi/$(git hash-object --stdin <<<"$*")
  if [ ! -e "$dir/.complete" ]; then
    rm -rf "$dir"
    python3 -m venv "$dir"
    "$dir/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
    touch "$dir/.complete"
  fi
  PATH=$dir/bin:$PATH
}
