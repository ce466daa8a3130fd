"""Fixtures for the black-box tests. HERMES_EGRESS_BINARY names the program that they drive."""

import os
import pwd
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from authority import Authority
from harness import backends
from harness.backends import Apptainer, Bwrap, Container, DockerExec, DockerStream, EngineRelay, Ssh
from harness.clock import Clock
from harness.clouds import CLOUDS, OWN_ACCOUNT, Cloud, OwnCloud
from harness.containers import Sandboxes, build_once, clients_image, docker, shell_image
from harness.egress import BINARY, DEFAULT_KEYS, REPOSITORY, Egress, is_sanitized
from harness.http2 import Origin
from harness.launcher import tools_image
from harness.network import Network, namespaces_work
from harness.peers import Port
from harness.podman import Podman
from harness.project import Project
from harness.puppet import Puppets
from harness.upstream import API, PLAIN, TLS_HOSTS, Upstream
from image import find_engine

pytest_plugins = ["harness.websocket_ends"]


def pytest_configure():
    if not BINARY.is_file():
        raise pytest.UsageError(f"{BINARY} is missing: run make, or set HERMES_EGRESS_BINARY")


def pytest_collection_modifyitems(config, items):
    """The sanitizers bring an allocator of their own, and turn mlock into nothing. A heavy
    test is about another program, and shows nothing new of ours the second time."""
    if is_sanitized():
        plain = [item for item in items if any(map(item.get_closest_marker, ("memory", "heavy")))]
        config.hook.pytest_deselected(items=plain)
        items[:] = [item for item in items if item not in plain]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"With CI=true no test may be skipped: {report.longrepr}"
    return report


# The provider's side


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def identity(authority):
    return authority.issue(TLS_HOSTS)


@pytest.fixture
def upstream(identity):
    with closing(Upstream(identity.server_context())) as server:
        yield server


@pytest.fixture
def plain_upstream():
    with closing(Upstream(tls=None)) as server:
        yield server


@pytest.fixture
def port():
    with closing(Port()) as listener:
        yield listener


# The program


@pytest.fixture
def home():
    """Not under tmp_path, whose parents no other user may enter."""
    with tempfile.TemporaryDirectory(prefix="hermes-egress-test-") as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def unrelated_root(tmp_path_factory):
    """Stands for the machine's roots, reading which is most of what a daemon's start costs."""
    return Authority(tmp_path_factory.mktemp("unrelated"), "Unrelated root").certificate


@pytest.fixture
def egress(home, authority, unrelated_root, upstream, plain_upstream):
    """Nothing is set up yet. Afterwards, a leaked key or a sanitizer's report fails the test."""
    pins = dict.fromkeys(TLS_HOSTS, upstream.address) | {PLAIN: plain_upstream.address}
    installation = Egress(home, Path(shutil.copy(authority.certificate, home)), pins)
    installation.environment["SSL_CERT_FILE"] = str(shutil.copy(unrelated_root, home / "root.pem"))
    yield installation
    installation.close()
    print(installation.log)  # shown when the test fails
    installation.check_for_faults()


@pytest.fixture
def public_roots(egress):
    """Leaves the program to find the machine's own roots. Name it before `proxy`."""
    del egress.environment["SSL_CERT_FILE"]


@pytest.fixture
def origin(egress, identity):
    """Puts an HTTP/2 upstream in the place of API's. Name it before `proxy`."""
    with closing(Origin(identity.server_context())) as server:
        egress.pins[API] = server.address
        yield server


@pytest.fixture
def configured(egress):
    """The default keys and config are written, and the daemon is not started."""
    egress.write_keys(**DEFAULT_KEYS)
    egress.configure()
    return egress


@pytest.fixture
def proxy(egress):
    """A client of the daemon, which runs with the default keys and config."""
    return egress.serve()


@pytest.fixture
def token(proxy):
    return proxy.tokens["ACME_KEY"]


# Its surroundings


@pytest.fixture(scope="session")
def engine():
    return find_engine() or pytest.skip("no Docker engine answers")


@pytest.fixture
def as_user(engine) -> list[str]:
    """What to put before a command: nothing, or for root a way to be `nobody` with Docker."""
    if os.geteuid() != 0:
        return []
    nobody = pwd.getpwnam("nobody")
    group = Path(engine.removeprefix("unix://")).stat().st_gid
    return ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", f"--groups={group}"]


@pytest.fixture(scope="session")
def images(engine, tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    of_this_run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    return lambda name, recipe: build_once(recipe, of_this_run / f"{name}.image")


@pytest.fixture(scope="session")
def small_image(images):
    return images("small", shell_image)


@pytest.fixture(scope="session")
def large_image(images):
    return images("large", clients_image)


@pytest.fixture
def proxy_image(engine):
    name = f"hermes-egress-test-proxy:{uuid.uuid4().hex}"
    command = ["make", f"--old-file={BINARY}", "image", f"BUILD={BINARY.parent}", f"IMAGE={name}"]
    subprocess.run(command, cwd=REPOSITORY, check=True)
    yield name
    docker("rmi", name)


@pytest.fixture
def sandboxes(egress, engine, small_image):
    egress.environment["DOCKER_HOST"] = engine
    with closing(Sandboxes(egress, small_image)) as ours:
        yield ours


@pytest.fixture(scope="session")
def image_with_tools(images):
    return images("tools", tools_image)


@pytest.fixture
def launcher(configured, sandboxes, image_with_tools):
    """Sandboxes of a configured installation, which can move files and serve a port."""
    sandboxes.image = image_with_tools
    return sandboxes


@pytest.fixture
def network(egress, tmp_path):
    """Moves the program and its clients into a network with a name server of its own."""
    if not namespaces_work():
        pytest.skip("this user may not make user, mount and network namespaces")
    with closing(Network(tmp_path)) as namespace:
        outside = egress.program
        egress.program = [*namespace.enter, *outside]
        egress.new_socket = namespace.new_socket
        egress.pins = {}
        yield namespace
        egress.program = outside


@pytest.fixture
def puppets(egress):
    """Name it before `proxy`."""
    strings = Puppets(egress.home)
    egress.environment |= strings.environment
    return strings


@pytest.fixture
def clock(home):
    return Clock(home)


@pytest.fixture(scope="session")
def folder_image():
    """Not under tmp_path, whose parents no other user may enter."""
    with tempfile.TemporaryDirectory(prefix="hermes-egress-image-") as folder:
        Path(folder).chmod(0o755)
        yield backends.unpack_image(Path(folder))


@pytest.fixture
def backend(request, configured):
    get = request.getfixturevalue

    def docker_exec(name="far", recipe=backends.far_image):
        configured.environment["DOCKER_HOST"] = get("engine")
        return DockerExec(configured, get("images")(name, recipe))

    def remote_engine():
        made, relay = container(), EngineRelay(get("engine"))
        request.addfinalizer(relay.close)
        configured.environment["DOCKER_HOST"] = relay.url
        return made

    def container():
        return Container(
            configured, get("sandboxes") and get("images")("work", backends.work_image)
        )

    def podman():
        image = container().flags[-1]
        configured.configure(sandbox={"backend": "podman"})
        engine = Podman(configured, rootless=False)
        request.addfinalizer(engine.close)
        engine.copy_image(image)
        return Container(configured, image)

    make = {
        "docker": container,
        "podman": podman,
        "bwrap": lambda: Bwrap(configured),
        "ssh": lambda: Ssh(configured),
        "apptainer": lambda: Apptainer(configured, get("folder_image")),
        "exec": docker_exec,
        "remote exec": lambda: docker_exec("remote", backends.remote_image),
        "remote engine": remote_engine,
        "stream": lambda: DockerStream(configured, get("launcher")),
        **{
            name: partial(OwnCloud if name == OWN_ACCOUNT else Cloud, configured, name)
            for name in CLOUDS
        },
    }
    with closing(make[request.param]()) as made:
        yield made


@pytest.fixture
def project(egress):
    return Project(egress)
