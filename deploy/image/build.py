#!/usr/bin/env python3
"""Writes the Dockerfile's image as an OCI archive, from a binary that is already built.

It needs no Docker engine and no root. The same binary and packages give the same bytes.
"""

import argparse
import gzip
import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

USER = 65532
STATE = "var/lib/whosit"
SETTINGS = {
    "Env": ["PATH=/usr/local/bin"],
    "User": f"{USER}:{USER}",
    "Entrypoint": ["/usr/local/bin/whosit"],
    "Cmd": ["serve"],
}
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
MEDIA = "application/vnd.oci.image"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--name", type=reference, help="default: localhost/whosit:VERSION")
    parser.add_argument("--notices", default="", help="a file of what notices.py prints")
    parser.add_argument("--uncompressed", action="store_true", help="quicker to make and load")
    arguments = parser.parse_args()
    binary = arguments.binary.absolute()

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        if subprocess.call(
            [Path(__file__).with_name("rootfs.sh"), binary, root, arguments.notices]
        ):
            sys.exit(1)
        layer = pack(root)
    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    name = arguments.name or f"localhost/whosit:{version}"
    try:
        write(arguments.archive, layout(layer, name, compress=not arguments.uncompressed))
    except OSError as error:
        sys.exit(f"build.py: cannot write {arguments.archive}: {error.strerror}")
    print(name)


def reference(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._:-]*(/[a-z0-9._-]+)+:\w[\w.-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError("write it as REGISTRY/NAME:TAG")
    return text


def pack(root: Path) -> bytes:
    def settle(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid = entry.gid = USER if entry.name == STATE else 0
        entry.uname = entry.gname = ""
        entry.mtime = 0
        return entry

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for path in sorted(root.iterdir()):
            tar.add(path, path.name, filter=settle)
    return layer.getvalue()


def layout(layer: bytes, name: str, compress: bool) -> dict[str, bytes]:
    """The files of an OCI image layout, with the manifest.json that `docker load` wants too."""
    files: dict[str, bytes] = {}

    def add(kind: str, content: bytes) -> dict[str, object]:
        files[blob(content)] = content
        return {"mediaType": f"{MEDIA}.{kind}", "digest": digest(content), "size": len(content)}

    config = encode(
        architecture=ARCHITECTURES.get(platform.machine(), platform.machine()),
        os="linux",
        config=SETTINGS,
        rootfs={"type": "layers", "diff_ids": [digest(layer)]},
    )
    if compress:
        layer = gzip.compress(layer, compresslevel=6, mtime=0)
    manifest = encode(
        schemaVersion=2,
        mediaType=f"{MEDIA}.manifest.v1+json",
        config=add("config.v1+json", config),
        layers=[add("layer.v1.tar+gzip" if compress else "layer.v1.tar", layer)],
    )
    names = {
        "io.containerd.image.name": name,
        "org.opencontainers.image.ref.name": name.rpartition(":")[2],
    }
    entry = add("manifest.v1+json", manifest) | {"annotations": names}
    for_docker = {"Config": blob(config), "RepoTags": [name], "Layers": [blob(layer)]}
    return files | {
        "index.json": encode(schemaVersion=2, manifests=[entry]),
        "manifest.json": json.dumps([for_docker]).encode(),
        "oci-layout": encode(imageLayoutVersion="1.0.0"),
    }


def write(archive: Path, files: dict[str, bytes]) -> None:
    with tarfile.open(archive, "w") as tar:
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def encode(**fields: object) -> bytes:
    return json.dumps(fields).encode()


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def blob(content: bytes) -> str:
    return "blobs/" + digest(content).replace(":", "/")


if __name__ == "__main__":
    main()
