#!/usr/bin/env bash
# Downloads the newest Debian cloud kernel of each series that `make test-vm` boots, and unpacks what
# the guests need into .cache/kernels/SERIES (or under $OPSCOPE_KERNELS). It installs nothing, and
# leaves alone a series that is there: delete its folder to get a newer one.
set -euo pipefail

cache=${OPSCOPE_KERNELS:-$(cd "$(dirname "$0")/../.." && pwd)/.cache/kernels}
scratch=
trap 'rm -rf "$scratch"' EXIT

newest_of() {
    apt-cache search --names-only "^linux-image-${1//./\\.}\\.[0-9].*-cloud-amd64\$" |
        cut -d ' ' -f 1 | sort -V | tail -n 1
}

# Debian's lists of packages may not have been fetched yet, or may name a kernel that has been retired.
download() {
    local package
    package=$(newest_of "$1")
    [[ $package ]] && (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User=root "$package")
}

update_lists() {
    if ((EUID == 0)); then apt-get update -qq; else sudo apt-get update -qq; fi || true
}

unpack() {
    dpkg-deb --fsys-tarfile "$scratch"/*.deb |
        tar -x -C "$scratch" --wildcards '*/vmlinuz-*' '*/overlay.ko*'
    mkdir "$scratch/kept"
    find "$scratch" -name overlay.ko.xz -exec unxz {} +
    mv "$(find "$scratch" -name overlay.ko)" "$scratch/kept"
    mv "$scratch"/boot/vmlinuz-* "$scratch/kept/vmlinuz"
    rm -rf "${cache:?}/$1"
    mv "$scratch/kept" "$cache/$1"
}

# The tests skip a series only if they find this note.
note_absence() {
    mkdir -p "$cache/$1"
    echo "this system's packages offer no Debian $1 cloud kernel" | tee "$cache/$1/unavailable" >&2
}

fetch() {
    scratch=$(mktemp -d "$cache/unpack.XXXXXX")
    if ! command -v apt-get >/dev/null; then
        note_absence "$1"
    elif download "$1" || { update_lists && download "$1"; }; then
        unpack "$1"
    elif [[ $(newest_of "$1") ]]; then
        echo "Cannot download $(newest_of "$1")." >&2
        exit 1
    else
        note_absence "$1"
    fi
    rm -rf "$scratch"
}

mkdir -p "$cache"
echo '*' >"$cache/.gitignore"
for series in 6.1 6.12; do
    [[ -e $cache/$series/vmlinuz || -e $cache/$series/unavailable ]] || fetch "$series"
done
