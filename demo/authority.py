"""A throwaway certificate authority for stand-in providers, made with the openssl program."""

import ssl
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        context.set_alpn_protocols(["http/1.1"])
        return context


class Authority:
    def __init__(self, folder: Path, name: str = "Stand-in root") -> None:
        self._folder = folder
        self._root = self._create(
            name,
            ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"],
        )
        self.certificate = self._root.certificate

    def issue(self, hosts: Iterable[str]) -> Identity:
        names = ",".join(f"DNS:{host}" for host in hosts)
        return self._create(
            "Stand-in provider",
            [f"subjectAltName={names}", "extendedKeyUsage=serverAuth"],
            issuer=self._root,
        )

    def _create(self, name: str, extensions: list[str], issuer: Identity | None = None) -> Identity:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        identity = Identity(folder / "certificate.pem", folder / "key.pem")
        command: list[str | Path] = ["openssl", "req", "-x509", "-config", "/dev/null"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        command += ["-subj", f"/CN={name}", "-days", "397"]
        command += ["-out", identity.certificate, "-keyout", identity.key]
        for extension in [*extensions, "subjectKeyIdentifier=hash"]:
            command += ["-addext", extension]
        if issuer:
            command += ["-CA", issuer.certificate, "-CAkey", issuer.key]
            command += ["-addext", "authorityKeyIdentifier=keyid"]
        subprocess.run(command, check=True, capture_output=True)
        return identity
