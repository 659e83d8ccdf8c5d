# SPDX-License-Identifier: MIT
"""Finds each library, builds the benchmark on it, and starts that."""

import hashlib
import os
import shlex
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BENCH = TOP / "tools/bench"
CACHE = TOP / "build/compare"
UNSUPPORTED = 77

# Each peer's name for pkg-config, and its back end in tools/bench/backend.
PEERS = {"ucx": "ucx", "ompi": "mpi", "mpich": "mpi", "libfabric": "ofi"}
# Debian's name for the launcher comes first: its plain one may be the other
# MPI's.
LAUNCHERS = {"ompi": ["mpirun.openmpi", "mpirun"],
             "mpich": ["mpiexec.mpich", "mpiexec"]}

PEER_SETTINGS = ("UCX_", "OMPI_", "MPIR_CVAR_", "FI_")
# Shared memory only. On one node mpirun starts no daemon to talk to.
LOCAL_ONLY = {
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "shm",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "sm,self",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
TCP_ON_LOOPBACK = {
    "KCOMM_TRANSPORTS": "tcp",
    "UCX_TLS": "self,tcp",
    "UCX_NET_DEVICES": "lo",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "OMPI_MCA_btl": "tcp,self",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "MPIR_CVAR_NOLOCAL": "1",
}

# What sends a peer's traffic through kcomm's libfabric provider.
THROUGH_PROVIDER: dict[str, dict[str, str]] = {
    "libfabric": {},
    "ompi": {"OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi",
             "OMPI_MCA_btl": "self",
             "OMPI_MCA_mtl_ofi_provider_include": "kcomm"},
    "mpich": {"MPIR_CVAR_CH4_NETMOD": "ofi", "MPIR_CVAR_NOLOCAL": "1"},
}


class Failure(Exception):
    """Something to tell the user, with no traceback."""


class Unsupported(Failure):
    """The library cannot run in this mode."""


def output_of(command: list[str], env: dict[str, str] | None = None,
              timeout_s: float | None = None) -> str:
    try:
        child = subprocess.Popen(
            command, env=os.environ | (env or {}), text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, start_new_session=True)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}")
    try:
        output, errors = child.communicate(timeout=timeout_s)
    except subprocess.TimeoutExpired:
        raise Failure(f"{shlex.join(command)} took over {timeout_s:.0f} s")
    finally:
        stop(child)
    if child.returncode == UNSUPPORTED:
        raise Unsupported(errors.strip())
    if child.returncode:
        raise Failure(f"{shlex.join(command)} failed:\n{errors.strip()}")
    return output


def stop(child: "subprocess.Popen[str]") -> None:
    """Asks first, since only a launcher knows where its ranks are."""
    for number in signal.SIGTERM, signal.SIGKILL:
        if child.poll() is None:
            os.killpg(child.pid, number)
            try:
                child.wait(3)
            except subprocess.TimeoutExpired:
                pass


def digest(words: list[str], files: list[Path]) -> str:
    state = hashlib.sha256(shlex.join(words).encode())
    for file in files:
        state.update(file.read_bytes())
    return state.hexdigest()[:12]


def count_cores() -> int:
    cpus = Path("/sys/devices/system/cpu")
    return len({(cpus / f"cpu{cpu}/topology/thread_siblings").read_text()
                for cpu in os.sched_getaffinity(0)})


@dataclass
class Library:
    name: str
    version: str
    backend: str
    flags: list[str]
    launcher: str | None = None  # none: the program forks its second rank
    binaries: list[Path] = field(default_factory=list)  # if they may change
    fingerprint: str = ""  # samples are pooled only while this stays the same
    via: str | None = None  # the peer that kcomm runs under, as its provider
    env: dict[str, str] = field(default_factory=dict)

    @property
    def api(self) -> str:
        return self.via or self.name

    @property
    def program(self) -> Path:
        folder = f"{self.name}-via-{self.via}" if self.via else self.name
        return CACHE / folder / "kcomm-bench"

    def sources(self) -> list[Path]:
        extra = [self.backend] + ([] if self.launcher else ["twin"])
        return (sorted(BENCH.glob("*.c")) + sorted(BENCH.glob("workload/*.c"))
                + [BENCH / f"backend/{name}.c" for name in extra]
                + [TOP / "lib/util/parse.c"])

    def build(self) -> None:
        """Every library gets the same compiler and flags."""
        tools = output_of(["pkg-config", "--cflags", "--libs", "hwloc",
                           "jansson", "smartcols"])
        command = [
            *shlex.split(os.environ.get("CC", "cc")), "-std=gnu11", "-pthread",
            *shlex.split(os.environ.get("CFLAGS", "-O2 -g")), "-D_GNU_SOURCE",
            f'-DBENCH_BACKEND="backend/{self.backend}.h"', f"-I{TOP}/lib",
            *map(str, self.sources()), *self.flags, *shlex.split(tools),
            *shlex.split(os.environ.get("LDFLAGS", "")),
            "-o", str(self.program)]
        inputs = self.sources() + sorted([*BENCH.rglob("*.h"),
                                          *TOP.glob("lib/util/*.h")])
        if self.api == "kcomm":
            inputs.append(TOP / "include/kcomm.h")
        wanted = digest(command + [self.version], inputs)
        stamp = self.program.with_name("stamp")
        if not stamp.exists() or stamp.read_text() != wanted:
            stamp.parent.mkdir(parents=True, exist_ok=True)
            stamp.unlink(missing_ok=True)
            if subprocess.call(command):
                raise Failure(f"the benchmark does not build on {self.name}")
            stamp.write_text(wanted)
        prefixes = ("KCOMM_",) if self.binaries else PEER_SETTINGS
        settings = [f"{name}={value}" for name, value in os.environ.items()
                    if name.startswith(prefixes)]
        self.fingerprint = digest([wanted, *sorted(settings)], self.binaries)

    def workloads(self) -> list[str]:
        listing = output_of([str(self.program), "--list"])
        return [line.split()[0] for line in listing.splitlines()]

    def launch_prefix(self, processes: int) -> list[str]:
        """Ranks get a core each if they fit. One process binds its threads."""
        if not self.launcher:
            if processes > 2:
                raise Unsupported("it runs only as two ranks")
            return []
        crowded = processes > count_cores()
        binding = "none" if crowded or processes == 1 else "core"
        options = {
            "kcomm": ["--bind", "none"] if processes == 1 else [],
            "ompi": ["--oversubscribe", "--map-by", "core",
                     "--bind-to", binding,
                     "--mca", "mpi_yield_when_idle", str(int(crowded))],
            "mpich": ["-launcher", "fork", "-hosts", "127.0.0.1",
                      "-localhost", "127.0.0.1", "-bind-to", binding],
        }[self.api]
        return [self.launcher, *options, "-n", str(processes)]

    def environment(self, tcp: bool = False) -> dict[str, str]:
        env = dict(LOCAL_ONLY)
        if self.name == "ompi" and int(self.version.split(".")[0]) < 5:
            env["OMPI_MCA_btl"] = "vader,self"
        if tcp:
            env |= TCP_ON_LOOPBACK
        return env | self.env

    def run(self, prefix: list[str], arguments: list[str],
            timeout_s: float, tcp: bool = False) -> str:
        return output_of([*prefix, str(self.program), *arguments],
                         self.environment(tcp), timeout_s)


def find_kcomm(build: Path) -> Library:
    libs = build.resolve() / ".libs"
    launcher = build.resolve() / "tools/kcomm-run"
    for needed in libs / "libkcomm.so", launcher:
        if not needed.exists():
            raise Failure(f"--build: there is no {needed}")
    version = output_of(["pkg-config", "--modversion",
                         str(build / "lib/kcomm.pc")]).strip()
    flags = [f"-I{TOP}/include", f"-L{libs}", f"-Wl,-rpath,{libs}", "-lkcomm"]
    return Library("kcomm", version, "kcomm", flags, str(launcher),
                   [libs / "libkcomm.so", *sorted(libs.glob("kcomm-*.so"))])


def under(peer: Library, kcomm: Library) -> Library:
    """The peer's own program, with kcomm as its libfabric provider."""
    provider = kcomm.binaries[0].with_name("libkcomm-fi.so")
    if not provider.exists():
        raise Failure(f"--via: there is no {provider}")
    env = {"FI_PROVIDER": "kcomm", "FI_PROVIDER_PATH": str(provider.parent)}
    return replace(peer, name="kcomm", via=peer.name,
                   version=f"{kcomm.version} via {peer.name} {peer.version}",
                   binaries=[*kcomm.binaries, provider],
                   env=env | THROUGH_PROVIDER[peer.name])


def find_launcher(name: str, prefix: str) -> str:
    path = os.pathsep.join([f"{prefix}/bin", os.environ.get("PATH", "")])
    for folders in f"{prefix}/bin", path:
        for program in LAUNCHERS[name]:
            if found := shutil.which(program, path=folders):
                return found
    raise Failure(f"{name} is in {prefix}, but its launcher is not")


def find_peer(name: str, prefixes: list[Path]) -> Library | None:
    folders = [str(prefix.resolve() / lib / "pkgconfig")
               for prefix in prefixes for lib in ("lib", "lib64")]
    folders.append(os.environ.get("PKG_CONFIG_PATH", ""))
    env = {"PKG_CONFIG_PATH": os.pathsep.join(folders)}

    def ask(*options: str) -> str:
        return output_of(["pkg-config", *options, name], env).strip()

    try:
        version = ask("--modversion")
    except Failure:
        return None
    flags = shlex.split(ask("--cflags", "--libs"))
    flags.append(f"-Wl,-rpath,{ask('--variable=libdir')}")
    if name == "mpich":  # it lists its own dependencies, which may not link
        flags = [flag for flag in flags
                 if not flag.startswith("-l") or flag.startswith("-lmpi")]
    launcher = None
    if name in LAUNCHERS:
        launcher = find_launcher(name, ask("--variable=prefix"))
    return Library(name, version, PEERS[name], flags, launcher)


def build_all(libraries: list[Library]) -> None:
    with ThreadPoolExecutor(count_cores()) as pool:
        list(pool.map(Library.build, libraries))
