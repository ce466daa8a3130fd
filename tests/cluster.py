"""The kubernetes backend and the Helm chart, on a real cluster, for `make test-kubernetes`."""

import json
import shlex
import signal
from contextlib import closing

import pytest
import yaml

from harness import backends
from harness.containers import Backend
from harness.egress import REPOSITORY
from harness.keys import ACME_KEY, MARK
from harness.kubernetes import API_SERVER, NODE, PROGRAMS, Cluster, pause_image
from harness.launcher import CALL, refusal
from harness.redis_server import ledger_image
from harness.upstream import API, DENIED
from harness.waiting import wait_for

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def cluster(egress, images):
    with closing(Cluster(egress.home / "cluster", images("pause", pause_image))) as made:
        made.await_readiness()
        yield made


def test_a_pod_runs_a_command_only_once_it_has_no_way_out(
    configured, cluster, images, project, upstream
):
    egress, image = configured, images("remote", backends.remote_image)
    cluster.add_image(image)
    kubectl = shlex.join([*cluster.enter, str(PROGRAMS / "kubectl")])
    backends.put_on_path(egress, "kubectl", f'exec {kubectl} "$@"')
    egress.environment["KUBECONFIG"] = cluster.environment["KUBECONFIG"]
    egress.configure(sandbox={"network_probes": [API_SERVER], "container_memory": 512})
    pods = Backend(egress, "--backend", "kubernetes", "--image", image)
    project.commit({"README": "one\n"})

    def are_gone() -> bool:
        return wait_for("the pods to go", lambda: not cluster.get("pods"))

    refused = pods.run("echo ran", code=125)
    assert (refused.stdout, f"can connect to {API_SERVER}" in refused.stderr) == ("", True)
    (policy,) = cluster.get("networkpolicies")
    assert policy["spec"].keys() == {"podSelector", "policyTypes"}
    assert policy["spec"]["policyTypes"] == ["Ingress", "Egress"]
    assert are_gone()

    cluster.cut_pods_off()
    shell = pods.shell(["--copy", "."])
    (pod,) = cluster.get("pods")
    assert pod["metadata"]["labels"] == policy["spec"]["podSelector"]["matchLabels"]
    assert pod["spec"]["activeDeadlineSeconds"] == 12 * 3600
    assert pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == "512Mi"
    assert shell.attempt("ls /var/run/secrets /run/secrets").output.count("No such file") == 2
    assert MARK not in shell("env") + json.dumps(pod)
    assert "hegress" not in json.dumps(pod)
    shell(f"{CALL} && echo two >>README")
    assert upstream.last_key == ACME_KEY
    assert "host_not_allowed" in shell(f"curl -sS https://{DENIED}/")
    shell.type("exit 7\n")
    assert shell.wait() == 7
    assert "+two" in egress("diff").stdout
    assert are_gone()

    data = "in\0put" * 10**5
    assert egress(*pods.arguments("cat"), stdin=data).stdout == data
    pods.shell().process.send_signal(signal.SIGKILL)
    assert are_gone()
    assert "InvalidImageName" in refusal(pods, ["--image", "Not An Image"])
    assert are_gone()


def test_the_charts_replicas_share_tokens_and_a_ledger(egress, cluster, images, proxy_image):
    redis = images("redis", ledger_image)
    for image in (proxy_image, redis):
        cluster.add_image(image)
    cluster("kubectl", "apply", "--filename=-", stdin=yaml.dump(volume(cluster.folder)))
    values = ["--set", f"image={proxy_image},ledger.image={redis}"]
    cluster("helm", "lint", "--strict", REPOSITORY / "deploy/helm", *values)
    cluster("helm", "install", "team", REPOSITORY / "deploy/helm", *values)
    cluster("kubectl", "rollout", "status", "statefulset/team-ledger", "--timeout=90s")

    # Nothing here routes a Service's address, so the pods' own are used.
    (ledger,) = addresses(cluster, "team-ledger")
    egress.write_keys(ACME_KEY=ACME_KEY)
    config = {"listen": "0.0.0.0:9090", "metrics": "0.0.0.0:9091", "ledger": f"redis://{ledger}"}
    config["credentials"] = {"ACME_KEY": {"hosts": [API], "rate": "3/hour"}}
    config["upstream"] = {"connect_to": {API: f"{NODE}:1"}}
    egress("setup", "--yes")
    egress.config.write_text(yaml.dump(config))
    minted = egress("token", "mint", "ada", "--proxy", "proxy.test", "--format", "docker").stdout
    variables = dict(line.split("=", 1) for line in minted.splitlines() if "=" in line)

    def publish() -> None:
        cluster(REPOSITORY / "deploy/publish.sh", egress.state.parent)

    def code_at(replica: str) -> str:
        proxy = variables["HTTPS_PROXY"].replace("proxy.test", replica)
        curl = ["curl", "-s", "--cacert", egress.state / "ca.crt", "--proxy", proxy, "-i"]
        curl += ["-H", f"Authorization: Bearer {variables['ACME_KEY']}", f"https://{API}/"]
        return cluster("sh", "-c", '"$@"; true', "sh", *curl)

    publish()
    cluster("kubectl", "rollout", "status", "deployment/team", "--timeout=120s")
    first, second = wait_for("both", lambda: len(both := addresses(cluster, "team")) == 2 and both)
    for replica in (first, second, first):
        assert "upstream_unreachable" in code_at(replica)  # it was admitted, and dialled
    assert "rate_limited" in code_at(second)
    policies = {policy["metadata"]["name"] for policy in cluster.get("networkpolicies")}
    assert policies == {"team", "team-agents", "team-ledger"}

    egress("token", "revoke", "ada")
    publish()
    wait_for("the revocation", lambda: all(" 407 " in code_at(each) for each in (first, second)))


def addresses(cluster, service: str) -> list[str]:
    (found,) = cluster.get("endpointslices", f"--selector=kubernetes.io/service-name={service}")
    return [end["addresses"][0] for end in found["endpoints"] or [] if end["conditions"]["ready"]]


def volume(folder) -> dict:
    (folder / "volume").mkdir()
    (folder / "volume").chmod(0o777)
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    spec["hostPath"] = {"path": str(folder / "volume")}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "v"}, "spec": spec}
