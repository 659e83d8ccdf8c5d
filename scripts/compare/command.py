# SPDX-License-Identifier: MIT
"""What the two forms of ./dev compare share: some options, and how they end."""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Callable

from libraries import TOP, Failure, Library, find_kcomm


def say(text: str) -> None:
    print(f"compare: {text}", file=sys.stderr)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def add_places(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prefix", type=folder, action="append", default=[], metavar="DIR",
        help="also look for peers installed here; may be repeated")
    add("--build", type=folder, metavar="DIR",
        help="take kcomm as it is built in DIR (default: ./dev build)")


def built_kcomm(build: Path | None) -> Library:
    if not build and subprocess.call([TOP / "dev", "build"], stdout=sys.stderr):
        raise Failure("kcomm did not build")
    return find_kcomm(build or TOP / "build/default")


def run(compare: Callable[[argparse.Namespace], None], args: argparse.Namespace) -> None:
    try:
        compare(args)
    except (Failure, OSError) as error:
        sys.exit(f"compare: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
