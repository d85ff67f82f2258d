"""The NoCloud seed from which cloud-init takes a server's name, SSH keys and user data."""

import io
import json
import re

import pycdlib

from spotweb.drivers.base import Boot, Guest


def seed_iso(guest: Guest, boot: Boot) -> bytes:
    # One instance id for all runs, so that cloud-init sets a server up only once.
    meta_data = {"instance-id": guest.id, "local-hostname": guest.name, "public-keys": list(boot.ssh_keys)}
    iso = pycdlib.PyCdlib()
    iso.new(vol_ident="CIDATA", joliet=3, rock_ridge="1.09")
    for name, text in {"meta-data": _yaml(meta_data), "user-data": boot.user_data}.items():
        content = text.encode()
        short_name = name.replace("-", "").upper()
        iso.add_fp(io.BytesIO(content), len(content), f"/{short_name}.;1", rr_name=name, joliet_path=f"/{name}")
    image = io.BytesIO()
    iso.write_fp(image)
    iso.close()
    return image.getvalue()


def _yaml(value: object) -> str:
    # JSON is YAML, except that YAML has no surrogate pairs and folds or refuses some raw characters.
    return re.sub(r"[^ -~]", lambda found: f"\\U{ord(found[0]):08x}", json.dumps(value, ensure_ascii=False))
