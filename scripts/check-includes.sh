#!/usr/bin/env bash
# Checks the includes of the folders that are named, from the top down:
# - A folder includes only from itself and from those after it, so no cycle runs between folders.
# - The supervisor and the worker are included from outside only by the header of their entry.
# - No cycle runs between the supervisor's modules.
set -euo pipefail

if (($# == 0)); then
    echo "usage: $0 FOLDER..." >&2
    exit 2
fi

mapfile -t files < <(find "${@%%/*}" -name '*.[ch]' | sort -u)
awk -v order="$*" '
    function folder(path) {
        sub(/\/[^\/]*$/, "", path)
        return path
    }
    function complain(why) {
        print FILENAME ":" FNR ": " why >"/dev/stderr"
        failed = 1
    }
    BEGIN {
        for (i = split(order, layers, " "); i > 0; i--)
            depth[layers[i]] = i
        entry["proxy/supervisor"] = "proxy/supervisor/supervisor.h"
        entry["proxy/worker"] = "proxy/worker/worker.h"
    }
    FNR == 1 && !((own = folder(FILENAME)) in depth) {
        complain(own " is missing from LAYERS in the Makefile")
    }
    /^[ \t]*#[ \t]*include/ && match($0, /["<][^">]+/) {
        header = substr($0, RSTART + 1, RLENGTH - 1)
        is_quoted = substr($0, RSTART, 1) == "\""
        other = folder(header)
        if (header ~ /\.\.\// || (is_quoted && !(other in depth)))
            complain(header " is not the path of one of our headers, from the top of the tree")
        else if (!(other in depth))
            next
        else if (depth[other] < depth[own])
            complain(header " is in a folder above " own)
        else if (other in entry && other != own && (header != entry[other] || own in entry))
            complain(header " is private to " other)
        else if (own == "proxy/supervisor" && other == own)
            print substr(FILENAME, 1, length(FILENAME) - 2), substr(header, 1, length(header) - 2)
    }
    END { exit failed }
' "${files[@]}" | tsort >/dev/null
