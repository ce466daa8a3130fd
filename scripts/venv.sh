#!/usr/bin/env bash
# Makes build/venv, or with a NAME build/NAME-venv, and again only when its requirements change.
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=${1:+$1-}
venv=build/${prefix}venv
requirements=tests/${prefix}requirements.txt
installed=$venv/requirements.txt # copied last, so that an interrupted install is redone

if cmp --silent "$requirements" "$installed"; then
    exit 0
fi

if [[ ${1:-} == hermes ]] &&
    ! python3 -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'; then
    echo "hermes-agent needs Python 3.11 to 3.13, so the tests that drive it will skip"
    exit 0
fi

echo "Installing the Python packages of $requirements into $venv"
python3 -m venv --clear "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
cp "$requirements" "$installed"
