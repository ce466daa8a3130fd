#!/usr/bin/env bash
# On Debian or Ubuntu for x86_64: installs a compiler for aarch64, and unpacks that machine's
# libraries into build/debian-aarch64 and the source of nghttp2 into build/nghttp2. apt gets lists of
# its own for that, so the system's stay as they are.
set -euo pipefail
cd "$(dirname "$0")/.."

libraries=(libssl-dev libevent-dev libyaml-dev libcjson-dev libsodium-dev libnghttp2-dev
    libseccomp-dev zlib1g-dev libzstd-dev libsqlite3-dev libhiredis-dev libcmocka-dev)
root=$PWD/build/debian-aarch64

scripts/packages.sh cross
if [[ -f $root/wanted.txt && $(<"$root/wanted.txt") == "${libraries[*]}" ]]; then
    exit 0
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$work/sources"
touch "$work/status"

# The system's sources, for source packages too. Ubuntu has Arm's on another host.
for file in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
    [[ -f $file ]] || continue
    sed -E 's|//[a-z.]*(archive\|security)(\.ubuntu\.com)/ubuntu|//ports\2/ubuntu-ports|
            s/^Types: deb$/& deb-src/; s/^deb (.*)/&\ndeb-src \1/' "$file" >"$work/sources/${file##*/}"
done

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State::Lists="$work/lists" -o Dir::State::status="$work/status" -o Dir::Cache="$work"
    -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/sources")
echo "Unpacking the libraries of aarch64 into $root"
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends "${libraries[@]}"
(cd "$work" && "${apt[@]}" source --download-only nghttp2)

rm -rf "$root" build/nghttp2
mkdir -p "$root/usr/lib" build/nghttp2
ln -s usr/lib "$root/lib"
for package in "$work"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done
find "$root" -type l -lname '/*' -printf "$root%l\0%p\0" | xargs -0 -r -n 2 ln -sfnr
tar -x --strip-components=1 -C build/nghttp2 -f "$(find "$work" -name "nghttp2_*.orig.tar.*" ! -name "*.asc")"
cp "$root/usr/include/nghttp2/nghttp2ver.h" build/nghttp2/lib/includes/nghttp2 # as a release has it
echo "${libraries[*]}" >"$root/wanted.txt"
