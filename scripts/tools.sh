#!/usr/bin/env bash
# Installs into build/tools the real peers of the tests that Debian lacks, from conda-forge. With
# the word "kubernetes", installs a cluster's programs into build/kubernetes instead.
set -euo pipefail
cd "$(dirname "$0")/.."

wanted=(vault seaweedfs apptainer docker-compose gh git-lfs)
if [[ ${1:-} == kubernetes ]]; then
    wanted=(kubernetes-{server,node,client}"=1.34" kubernetes-helm etcd)
fi
tools=build/${1:-tools}
installed=$tools/wanted.txt # written last, so that an interrupted install is redone

if [[ -f $installed && $(<"$installed") == "${wanted[*]}" ]]; then
    exit 0
fi

if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba, so the tests of ${wanted[*]} skip unless PATH has them."
    exit 0
fi

echo "Installing from conda-forge into $tools: ${wanted[*]}"
rm -rf "$tools"
micromamba create --quiet --yes --prefix "$PWD/$tools" --channel conda-forge "${wanted[@]}"

# conda-forge has no promtool, and Debian 12 has it only beside a service, so it is just unpacked.
if [[ ! ${1:-} ]] && command -v apt-get >/dev/null; then
    (
        cd "$tools"
        apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus
        dpkg-deb --fsys-tarfile prom*.deb | tar -x --strip-components=2 ./usr/bin/promtool
        rm prom*.deb
    )
fi
echo "${wanted[*]}" >"$installed"
