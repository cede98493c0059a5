#!/usr/bin/env bash
# Unpacks Debian's arm64 packages into .cache/arm64: `root`, which `make ARCH=arm64` builds against
# and the guests' programs come from. For the tests it adds two kernels, Java, musl and a Rust that
# builds for arm64; the argument `root` leaves those out. It installs nothing, and keeps what is there.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=$here/../../.cache/arm64
scratch=
trap 'rm -rf "$scratch"' EXIT
# shellcheck source=tests/vm/debian.sh
. "$here/../vm/debian.sh"

packages=(
    libc6-dev libbpf-dev libelf-dev libdw-dev libdebuginfod-dev libglib2.0-dev libiberty-dev
    libprotobuf-c-dev zlib1g-dev liblzma-dev libzstd-dev libbz2-dev libcurl4-openssl-dev libjansson-dev
    libncurses-dev libsqlite3-dev libcmocka-dev libstdc++6 busybox-static sqlite3 python3 libpython3-dev
)
# These only serve a build that runs on arm64 itself.
unwanted='^(perl|libperl|dpkg|binutils|libbinutils|gcc|cpp|python3-(dist|lib2|pack|setup))'

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

# open_suite SUITE [ARCHITECTURE]. The tests skip only if they find this note.
open_suite() {
    use_suite "$scratch/apt-$1-${2:-arm64}" "$1" "${2:-arm64}" && return
    echo "this system's mirror offers no Debian $1 for arm64" | tee "$cache/unavailable" >&2
    exit 0
}

download() {
    mkdir -p "$scratch/$1"
    (cd "$scratch/$1" && apt-get "${suite_options[@]}" download -qq "${@:2}")
}

with_dependencies() {
    apt-get "${suite_options[@]}" install -s --no-install-recommends "$@" |
        awk '$1 == "Inst" { print $2 }'
}

# unpack PACKAGE ROOT
unpack() {
    dpkg-deb --fsys-tarfile "$1" |
        tar -x -C "$2" --keep-directory-symlink --exclude=./usr/share/{doc,locale,man}
}

make_links_relative() {
    local link
    find "$1" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done
}

# The release is this system's own, so that the C library is the cross compiler's.
fetch_root() {
    local root=$scratch/root needed package record
    open_suite "$release"
    mapfile -t needed < <(with_dependencies "${packages[@]}" | grep -Ev "$unwanted")
    download packages "${needed[@]}"
    mkdir -p "$root"/{DEBIAN,usr/{bin,lib,sbin}}
    ln -s usr/bin usr/lib usr/sbin "$root"
    for package in "$scratch"/packages/*.deb; do
        unpack "$package" "$root"
        # From these, `make deb` learns which packages a program needs.
        for record in symbols shlibs; do
            dpkg-deb --info "$package" "$record" >>"$root/DEBIAN/$record" 2>/dev/null || true
        done
    done
    make_links_relative "$root"
    mv "$root" "$cache/root"
}

unpack_downloads() {
    local package
    for package in "$scratch/$1"/*.deb; do
        unpack "$package" "$scratch/$1"
        rm "$package"
    done
    make_links_relative "$scratch/$1"
    mv "$scratch/$1" "$cache/$1"
}

# fetch_packages NAME PACKAGE...
fetch_packages() {
    open_suite bookworm
    download "$@"
    unpack_downloads "$1"
}

# A standard library fits only the very compiler that built it, which the system's need not be.
fetch_rust() {
    local variant='' needed
    [[ $release != bookworm ]] || variant=-web
    open_suite "$release" amd64
    mapfile -t needed < <(with_dependencies "rustc$variant" | grep -E '^(rustc|libstd-rust|libllvm)')
    download rust "${needed[@]}"
    open_suite "$release"
    download rust "libstd-rust$variant-dev"
    unpack_downloads rust
}

# fetch_kernel NAME SUITE PATTERN
fetch_kernel() {
    open_suite "$2"
    download "$1" "$(apt-cache "${suite_options[@]}" search --names-only "^linux-image-$3\$" |
        cut -d ' ' -f 1 | sort -V | tail -n 1)"
    dpkg-deb --fsys-tarfile "$scratch/$1"/*.deb |
        tar -x -C "$scratch/$1" --wildcards '*/boot/vmlinuz-*'
    mkdir -p "$cache/$1"
    mv "$scratch/$1"/boot/vmlinuz-* "$cache/$1/vmlinuz"
}

[[ $(uname -m) == x86_64 ]] || exit 0
mkdir -p "$cache"
cache=$(realpath "$cache")
rm -f "$cache/unavailable"
scratch=$(mktemp -d "$cache/unpack.XXXXXX")
[[ -e $cache/root ]] || fetch_root
[[ ${1:-} != root ]] || exit 0
[[ -e $cache/java ]] || fetch_packages java openjdk-17-jre-headless
[[ -e $cache/musl ]] || fetch_packages musl musl musl-dev
[[ -e $cache/rust ]] || fetch_rust
[[ -e $cache/6.1/vmlinuz ]] || fetch_kernel 6.1 bookworm '6\.1\.[0-9].*-cloud-arm64'
[[ -e $cache/6.12/vmlinuz ]] || fetch_kernel 6.12 trixie '6\.12\.[0-9].*-arm64-16k'
