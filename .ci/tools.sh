# shellcheck shell=bash
# Toolchains and programs that CI needs beyond stable Rust. A toolchain comes from rustup where that
# works, and from conda-forge where it doesn't.

tools=${CI_TOOLS:-$PWD/target/tools}

# Usage: with_conda NAME "PACKAGES" COMMAND...
with_conda() {
    local prefix=$tools/$1 packages
    read -ra packages <<<"$2"
    shift 2
    if [[ ! -d $prefix/bin ]]; then
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${packages[@]}"
    fi
    PATH=$prefix/bin:$PATH "$@"
}

with_oldest_rust() {
    local version
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml).0
    if timeout 300 rustup toolchain install --profile minimal --no-self-update "$version" 2>/dev/null; then
        RUSTUP_TOOLCHAIN=$version "$@"
    else
        with_conda msrv "rust=$version" "$@"
    fi
}

with_wasm_rust() {
    local version=1.96.0
    if timeout 300 rustup target add wasm32-unknown-unknown 2>/dev/null; then
        "$@"
    else
        with_conda wasm "rust=$version rust-std-wasm32-unknown-unknown=$version" "$@"
    fi
}

# Usage: need PROGRAM DEBIAN_PACKAGE...
need() {
    local sudo=()
    command -v "$1" >/dev/null && return
    shift
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$@" >/dev/null
}

# Usage: need_crate PROGRAM VERSION
# A tool runs for seconds, so it is not worth the minutes that optimising it takes. Its manifest may ask for
# optimised dependencies even in a debug build.
need_crate() {
    [[ $("$1" --version 2>/dev/null) == "$1 $2" ]] ||
        CARGO_PROFILE_DEV_DEBUG=0 cargo install --debug --locked --force "$1@$2" \
            --config 'profile.dev.package."*".opt-level=0'
}
