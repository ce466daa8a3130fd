#!/usr/bin/env bash
# For `make deb`: packs what `make install` installs. Needs no root.
set -euo pipefail
umask 022

version=$1
architecture=$(dpkg --print-architecture)
package=$2/hermes-egress_${version}_$architecture.deb

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/hermes-egress # where dpkg-shlibdeps expects it
documents=$root/usr/share/doc/hermes-egress

"$MAKE" --no-print-directory install DESTDIR="$root" PREFIX=/usr \
    UNIT_FOLDER=lib/systemd/user ZSH_FOLDER=share/zsh/vendor-completions >/dev/null
strip "$root/usr/bin/hermes-egress" "$root/usr/libexec/hermes-egress/hermes-egress-bridge"
gzip -9n "$root"/usr/share/man/man*/*
rm "$documents/LICENSE" # the copyright file points to the system's copy
cat packaging/copyright >"$documents/copyright"

# The licence of nghttp2 asks that its notice goes with every copy.
cp /usr/share/doc/libnghttp2-dev/copyright "$documents/copyright.nghttp2"

mkdir "$root/DEBIAN"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/hermes-egress")
linked_in=$(dpkg-query --show --showformat='${source:Package} (= ${source:Version}), ' \
    "libc6-dev:$architecture" "libnghttp2-dev:$architecture")

cat >"$root/DEBIAN/control" <<END
Package: hermes-egress
Version: $version
Architecture: $architecture
Maintainer: ${MAINTAINER:-Local build <root@localhost>}
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, ca-certificates
Recommends: bubblewrap | docker.io | docker-ce | podman
Suggests: python3
Built-Using: ${linked_in%, }
Section: net
Priority: optional
Description: egress proxy that lets sandboxes use API keys without holding them
 A sandbox gets opaque tokens under the usual names, and no network. Its one
 way out is this proxy, which checks each request and swaps the token for the
 key on its way to the provider.
END
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "Built $package. To install it: sudo apt install $(realpath "$package")"
