"""Lets pip install from a checkout or a git URL, as a build backend (PEP 517) that runs make."""

import platform
import shutil
import subprocess
import tempfile
from pathlib import Path


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    missing = [program for program in ("go", "gcc", "make") if shutil.which(program) is None]
    if missing:
        raise SystemExit(f"gotuner is built with Go, gcc and make, and this PATH lacks: {', '.join(missing)}")

    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["make", "install", f"PREFIX={scratch}/tree", "DESTDIR="], check=True)
        # It needs this machine's glibc, so it is no manylinux wheel.
        subprocess.run(["scripts/wheel", f"{scratch}/tree", f"linux_{platform.machine()}", scratch], check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
        return wheel.name
