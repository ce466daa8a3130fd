#!/usr/bin/env bash
# usage: foreign.sh FOLDER LIBRARY...
# Gathers the libraries' headers without the system's, and writes stubs.c, which defines their names.
set -euo pipefail

folder=$1
shift
own=/usr/include/$(cc -dumpmachine)
rm -rf "$folder"
mkdir -p "$folder"
cp -r /usr/include/{openssl,event2,yaml.h,sodium,sodium.h,nghttp2,zlib.h,zconf.h,zstd*.h} \
    /usr/include/{sqlite3.h,hiredis,seccomp*.h} "$own"/openssl "$folder"
[[ ! -d $own/event2 ]] || cp -r "$own/event2" "$folder"

for flag in $(pkg-config --libs-only-l "$@"); do
    nm --dynamic --defined-only --without-symbol-versions "$(cc -print-file-name="lib${flag#-l}.so")"
done | awk '$2 ~ /[TDBR]/ && $3 !~ /^_/ && !seen[$3]++ { print "char " $3 ";" }' >"$folder/stubs.c"

# macOS has these in a library of the system's, which zig does not carry.
printf '#ifdef __APPLE__\nchar iconv, iconv_open, iconv_close;\n#endif\n' >>"$folder/stubs.c"
