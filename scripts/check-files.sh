#!/usr/bin/env bash
# Fails if git tracks a binary file. The project has none, so it is a stray download or build.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -e .git ]] || exit 0 # an unpacked archive tracks nothing

strays=$(git ls-files --eol | awk -F '\t' '/^i\/-text/ { print $2 }')
if [[ -n $strays ]]; then
    printf 'These binary files do not belong in git. Remove them with "git rm":\n%s\n' "$strays" >&2
    exit 1
fi
