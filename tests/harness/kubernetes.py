"""A real cluster of one node, in network, mount and process namespaces of its own.

Its network plugin is a plain bridge, which enforces no NetworkPolicy."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness.containers import docker
from harness.egress import REPOSITORY
from harness.waiting import wait_for
from image import Image

PROGRAMS = REPOSITORY / "build/kubernetes/bin"
PATH = f"{PROGRAMS}:/usr/sbin:/usr/bin:/sbin:/bin"
NODE, PODS, SERVICES = "192.0.2.1", "192.0.2.0/24", "198.51.100.0/24"
API_SERVER = f"{NODE}:6443"

# The kubelet would change the whole machine's settings in /proc/sys, so it gets files of its own.
START = f"""
for folder in /run /var/log /var/lib; do mount -t tmpfs none $folder; done
for folder in /proc/sys/vm /proc/sys/kernel; do mount --bind -o ro $folder $folder; done
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    file=$(mktemp -p /run); echo ${{setting#*=}} >$file
    mount --bind $file /proc/sys/${{setting%=*}}
done
mount --make-rshared /
ip link set lo up; ip link add pods type bridge; ip address add {NODE}/24 dev pods
ip link set pods up
openssl genrsa -out accounts.key 2048 2>/dev/null
echo 'admin-of-the-tests,admin,admin,system:masters' >users.csv
start() {{ "$@" >$1.log 2>&1 & }}
start etcd --data-dir /run/etcd
start containerd --config containerd.toml
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates \\
    --advertise-address {NODE} --service-cluster-ip-range {SERVICES} --token-auth-file users.csv \\
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \\
    --service-account-issuer https://cluster.test --kubelet-preferred-address-types InternalIP
for _ in $(seq 200); do kubectl get --raw /readyz >/dev/null 2>&1 && break; sleep 0.3; done
start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0
start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
start kubelet --kubeconfig kubeconfig --config kubelet.json --node-ip {NODE} \\
    --hostname-override node --root-dir $PWD/kubelet
echo started; read -r _
"""

CONTAINERD = """
version = 2
root = "{folder}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/network"}}
"""

KUBECONFIG = {
    "current-context": "test",
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    "users": [{"name": "test", "user": {"token": "admin-of-the-tests"}}],
    "clusters": [
        {
            "name": "test",
            "cluster": {"server": f"https://{API_SERVER}", "insecure-skip-tls-verify": True},
        }
    ],
}

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "failCgroupV1": False,
    "evictionHard": {"nodefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "syncFrequency": "2s",
}

NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "bridge",
    "bridge": "pods",
    "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0", "gw": NODE}]},
}


def pause_image() -> Image:
    image = Image("hermes-egress-test-pause")
    image.add_programs("sleep")
    image.instructions.append('ENTRYPOINT ["sleep", "infinity"]')
    return image


class Cluster:
    def __init__(self, folder: Path, pause: str):
        needed = ["kubelet", "containerd", "runc", "iptables"]
        if os.geteuid() or not all(shutil.which(name, path=PATH) for name in needed):
            pytest.skip(f"this needs root, and {', '.join(needed)}")
        (folder / "network").mkdir(parents=True)
        files = {"kubeconfig": KUBECONFIG, "kubelet.json": KUBELET, "network/pods.conf": NETWORK}
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        (folder / "containerd.toml").write_text(CONTAINERD.format(folder=folder, pause=pause))
        self.folder = folder
        self.environment = {"PATH": PATH, "HOME": str(folder), "KUBECONFIG": f"{folder}/kubeconfig"}
        apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._holder = subprocess.Popen(
            [*apart, "sh", "-ec", START], cwd=folder, env=self.environment, stdin=-1, stdout=-1
        )
        assert self._holder.stdout.readline() == b"started\n"
        self.enter = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]
        self._pause = pause

    def await_readiness(self) -> None:
        self.add_image(self._pause)
        wait_for("the node", lambda: " Ready" in self("kubectl", "get", "nodes"))
        wait_for("an account", lambda: self("kubectl", "get", "serviceaccounts"))
        restricted = "pod-security.kubernetes.io/enforce=restricted"
        self("kubectl", "label", "namespace", "default", restricted)

    def __call__(self, *command, stdin: str | None = None) -> str:
        done = subprocess.run(
            [*self.enter, *command],
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, kind: str, *flags: str) -> list[dict]:
        return json.loads(self("kubectl", "get", kind, "--output=json", *flags))["items"]

    def _runtime(self, *arguments) -> str:
        socket = f"/proc/{self._holder.pid}/root/run/containerd/containerd.sock"
        return self("ctr", "--address", socket, "--namespace", "k8s.io", *arguments)

    def add_image(self, name: str) -> None:
        docker("save", "--output", str(self.folder / "image.tar"), name)
        self._runtime("images", "import", "--no-unpack", self.folder / "image.tar")

    def cut_pods_off(self) -> None:
        """What a network plugin would do for a policy that denies all."""
        self("iptables", "--append", "INPUT", "--in-interface", "pods", "--jump", "DROP")

    def close(self) -> None:
        print(self("kubectl", "get", "pods,events"))
        containers = self._runtime("containers", "list", "--quiet").split()
        self._holder.communicate()
        for log in self.folder.glob("*.log"):
            print(log.name, *log.read_text().splitlines()[-15:], sep="\n")
        for container in containers:
            for group in Path("/sys/fs/cgroup").glob(f"**/k8s.io/{container}"):
                with suppress(OSError):
                    group.rmdir()
