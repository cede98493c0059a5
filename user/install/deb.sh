#!/usr/bin/env bash
# Packs what install.sh installs as a Debian package. It needs neither root nor the network.
set -euo pipefail
umask 022

architecture=$(dpkg --print-architecture)
package=$OPSCOPE_BUILD/opscope_${OPSCOPE_VERSION}_$architecture.deb
libdir=/usr/lib/$(dpkg-architecture -q DEB_HOST_MULTIARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/opscope

DESTDIR=$root PREFIX=/usr BINDIR=/usr/bin LIBDIR=$libdir INCLUDEDIR=/usr/include \
    DATADIR=/usr/share UNITDIR=/usr/lib/systemd/system user/install/install.sh install

(
    cd "$root"
    strip --strip-unneeded usr/bin/opscope ".$libdir/libopscope.so.1"
    strip --strip-debug --enable-deterministic-archives ".$libdir/libopscope.a"
    find usr/share/man -type f -exec gzip -9n {} +
    find usr/share/man -type l | while read -r link; do
        ln -s "$(readlink "$link").gz" "$link.gz"
        rm "$link"
    done
    mkdir DEBIAN
    find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
    echo "libopscope 1 opscope (>= $OPSCOPE_VERSION)" >DEBIAN/shlibs
    echo "activate-noawait ldconfig" >DEBIAN/triggers
)

# dpkg-shlibdeps wants to be in a source package, and cannot see what is loaded on demand.
touch "$work/debian/control"
linked=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/opscope" "$root$libdir/libopscope.so.1")
cat >"$root/DEBIAN/control" <<END
Package: opscope
Version: $OPSCOPE_VERSION
Architecture: $architecture
Maintainer: $MAINTAINER
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: ${linked#shlibs:Depends=}, libcurl4
Recommends: ca-certificates, libdebuginfod1
Section: devel
Priority: optional
Description: profiler that says which of a program's own operations took the time
 A program names its operations with libopscope, and opscope samples them from
 BPF together with the kernel and native stacks. The result is labelled pprof.
END
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
