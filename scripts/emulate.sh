#!/usr/bin/env bash
# Runs a command for which programs of aarch64 start under qemu. That holds only in a namespace of
# its own, which takes Linux 6.7.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
    exec unshare --map-root-user --mount "$0" --inside "$@"
fi
shift

mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register

# qemu looks here for a program's libraries, and our workers would not get a variable that says so.
mount -t tmpfs none /mnt
mkdir /mnt/upper /mnt/work
mount -t overlay none -o lowerdir=/etc,upperdir=/mnt/upper,workdir=/mnt/work /etc
mkdir -p /etc/qemu-binfmt/aarch64/usr/lib
root=$(realpath "$(dirname "$0")/../build/debian-aarch64")
ln -s "$root/lib" /etc/qemu-binfmt/aarch64/lib
ln -s "$root/usr/lib/aarch64-linux-gnu" /etc/qemu-binfmt/aarch64/usr/lib
exec "$@"
