#!/usr/bin/env bash
# Builds an image of the program, the libraries that it loads and this machine's CA roots.
set -euo pipefail
umask 022

if (($# != 2)); then
    echo "usage: $0 PROGRAM IMAGE" >&2
    exit 2
fi

roots=/etc/ssl/certs/ca-certificates.crt
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT

install -D -s -m 755 "$1" "$context/root/usr/bin/hermes-egress"
ldd "$1" | grep -o '/[^ ]* (0x' | while read -r library _; do
    install -D -m 755 "$library" "$context/root$library"
done

# iconv loads these when a file is in UTF-16.
gconv=$(dirname "$(realpath "$(ldd "$1" | grep -o '/[^ ]*/libc\.so[^ ]*')")")/gconv
for module in UTF-16.so gconv-modules; do
    install -D -m 644 "$gconv/$module" "$context/root$gconv/$module"
done

install -D -m 644 "${CA_ROOTS:-$roots}" "$context/root$roots"
echo 'hosts: files dns' >"$context/root/etc/nsswitch.conf"
cp "$(dirname "$0")/Dockerfile" "$context"

docker build --quiet --force-rm --tag "$2" "$context" >/dev/null
echo "Built the image $2."
