#!/usr/bin/env bash
# Fails if a key is opened in the folders that are named, but for these files. Other code uses the functions of
# base/secret.h that write a key to wiped memory.
set -euo pipefail

allowed=(
    base/secret.c
    base/secret.h
    base/mask.c                  # searches our messages for keys
    proxy/policy/scrub.c         # searches responses
    proxy/supervisor/tokenizer.c # searches what is to enter a sandbox
    proxy/policy/signing.c       # points a header at AWS's session token
)

mapfile -t files < <(find "${@%%/*}" -name '*.[ch]' | sort -u | grep -vxF "$(printf '%s\n' "${allowed[@]}")")
if grep --line-number 'secret_open(' "${files[@]}"; then
    echo "These lines open a key. Use secret_write() or secret_encode() instead." >&2
    exit 1
fi
