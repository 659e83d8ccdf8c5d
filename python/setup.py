# SPDX-License-Identifier: MIT
"""Builds the extension against the libkcomm that pkg-config finds, and takes its version."""
import os
import shlex
import subprocess
from glob import glob

from setuptools import Extension, setup


def ask(option: str) -> list[str]:
    command = [*shlex.split(os.environ.get("PKG_CONFIG", "pkg-config")), option, "kcomm"]
    try:
        return shlex.split(subprocess.check_output(command, text=True))
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit("pkg-config cannot find kcomm: run `make install` first, and for an "
                         "unusual prefix set PKG_CONFIG_PATH=PREFIX/lib/pkgconfig") from None


native = Extension(
    "kcomm._native",
    sources=sorted(glob("src/*.c")),
    depends=glob("src/*.h"),
    extra_compile_args=["-std=gnu11", "-fvisibility=hidden", "-fno-plt", *ask("--cflags")],
    extra_link_args=ask("--libs"),
    # So that a library in any prefix is found with no LD_LIBRARY_PATH.
    runtime_library_dirs=[flag.removeprefix("-L") for flag in ask("--libs-only-L")],
)

setup(version=ask("--modversion")[0], packages=["kcomm"], ext_modules=[native],
      package_data={"kcomm": ["py.typed", "*.pyi"]})
