#!/usr/bin/env bash
# usage: publish.sh HERMES-HOME
# Writes the keys and the state of that folder to the two Secrets that the Helm chart reads.
set -euo pipefail
cd "${1:?name the folder that has .env and egress/}"

# On the server's side, since a client would copy each value into an annotation.
publish() {
    local name=$1 flags=()
    for file in "${@:2}"; do
        [[ ! -e $file ]] || flags+=("--from-file=$file")
    done
    kubectl create secret generic "$name" "${flags[@]}" --dry-run=client --output=yaml |
        kubectl apply --server-side --filename=-
}

publish hermes-egress-keys .env
publish hermes-egress-state egress/{egress.yaml,ca.crt,ca.key,tokens.json,tokens.journal}
