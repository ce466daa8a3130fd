#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that a task needs and the machine lacks. Never Docker.
set -euo pipefail

# PACKAGE=PROGRAM is satisfied by that program on PATH, however it was installed.
build=(build-essential pkg-config=pkg-config libssl-dev libevent-dev libyaml-dev libcjson-dev
    libsodium-dev libnghttp2-dev libseccomp-dev zlib1g-dev libzstd-dev libsqlite3-dev
    libhiredis-dev ca-certificates)
demo=("${build[@]}" python3=python3 curl=curl openssl=openssl bubblewrap=bwrap)
test=("${demo[@]}" libcmocka-dev python3-venv git=git nodejs=node node-undici iproute2=ip
    npm=npm zstd=zstd redis-server=redis-server
    nghttp2-server=nghttpd tinyproxy-bin=tinyproxy openssh-client=ssh
    openssh-server=sshd
    podman=podman catatonit uidmap chromium fonts-dejavu-core musl-tools ruby=ruby wget=wget
    zsh=zsh fish=fish bash-completion man-db=man systemd=systemd-analyze
    default-jdk-headless=javac)
bench=("${demo[@]}" python3-venv haproxy nginx)
lint=("${build[@]}" libcmocka-dev python3-venv clang-format=clang-format clang-tidy=clang-tidy
    shellcheck=shellcheck)
cross=("${build[@]}" gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
systems=("${test[@]}" "${cross[@]}" qemu-user-static)
cluster=("${test[@]}" containernetworking-plugins iptables=iptables)
fuzz=("${build[@]}" clang-14 libclang-rt-14-dev)
coverage=("${test[@]}" gcovr=gcovr)

case "$#:${1-}" in
1:build) wanted=("${build[@]}") ;;
1:demo) wanted=("${demo[@]}") ;;
1:bench) wanted=("${bench[@]}") ;;
1:test) wanted=("${test[@]}") ;;
1:lint) wanted=("${lint[@]}") ;;
1:cross) wanted=("${cross[@]}") ;;
1:systems) wanted=("${systems[@]}") ;;
1:cluster) wanted=("${cluster[@]}") ;;
1:fuzz) wanted=("${fuzz[@]}") ;;
1:coverage) wanted=("${coverage[@]}") ;;
*)
    echo "usage: $0 build|demo|test|lint|cross|systems|cluster|fuzz|coverage|bench" >&2
    exit 2
    ;;
esac

on_path() {
    command -v "$1" >/dev/null
}

present() {
    [[ $1 == *=* ]] && on_path "${1#*=}" && return
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "${1%=*}" 2>/dev/null) == installed ]]
}

if ! on_path apt-get || ! on_path dpkg-query; then
    echo "This is not Debian or Ubuntu, so nothing is installed. You need the equivalents of:"
    echo "  ${wanted[*]%=*}"
    exit 0
fi

missing=()
for package in "${wanted[@]}"; do
    present "$package" || missing+=("${package%=*}")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID == 0)); then
    echo "Installing with apt-get: ${missing[*]}"
elif on_path sudo; then
    echo "Installing with sudo apt-get: ${missing[*]}"
    as_root=(sudo)
else
    echo "Packages are missing, and there is no sudo. As root, run:" >&2
    echo "  apt-get install ${missing[*]}" >&2
    exit 1
fi

# The tests start an sshd of their own on loopback. This file keeps the system's from starting.
if [[ " ${missing[*]} " == *" openssh-server "* ]]; then
    echo "Creating /etc/ssh/sshd_not_to_be_run. Remove it if you want this machine to serve SSH."
    "${as_root[@]}" install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
fi

apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)

# One broken source fails the update, yet the packages may well come from the others.
"${apt[@]}" update || echo "Some package lists could not be updated; trying with those at hand." >&2
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
