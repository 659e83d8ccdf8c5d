#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Installs the package with pip against a staged `make install`, then runs its tests and example.
# shellcheck disable=SC2154 # make sets the folders

# shellcheck source=tests/tools/lib.sh
. "$(dirname "$0")/../../tests/tools/lib.sh"
# shellcheck source=tests/launch/isolate.sh
. "$top/tests/launch/isolate.sh"
# shellcheck source=tests/docs/lib.sh
. "$top/tests/docs/lib.sh"

tests=$top/python/tests
train=$top/examples/train.py

# Debian's NumPy and scikit-learn are for Debian's interpreter, which may not be first on PATH.
interpreter=${PYTHON:-/usr/bin/python3}
python=("$interpreter")
if [[ ${CFLAGS-} == *-fsanitize=address* ]]; then
	python=(env "LD_PRELOAD=$($CC -print-file-name=libasan.so) libstdc++.so.6"
		ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc "$interpreter")
fi

needs() {
	"$interpreter" -c "import importlib.util as u; exit(not u.find_spec('$1'))" ||
		skip "$interpreter has no $1"
}

install_package() {
	$MAKE -s install DESTDIR="$staging" >/dev/null &&
		cp -r --no-preserve=mode "$top/python" "$staging/source" &&
		PKG_CONFIG_SYSROOT_DIR=$staging PKG_CONFIG_LIBDIR=$staging$pkgconfigdir PKG_CONFIG_PATH='' \
			CFLAGS="$CFLAGS -Wextra -Wno-unused-parameter -Werror" \
			"$interpreter" -m pip install --quiet --no-index --no-build-isolation \
			--no-cache-dir --target "$PYTHONPATH" "$staging/source"
}

# suite NAME RANKS
suite() {
	PYTHONPATH=$PYTHONPATH:$tests exits 0 kcomm-run -n "$2" --bind none \
		"${python[@]}" -X dev -m unittest --failfast "$1"
	same "$(grep -cE '^Ran [1-9]' err)" "$2"
}

test_messages() {
	suite messages 2
}

test_groups() {
	suite groups 1
	suite groups 3
}

test_waits() {
	suite waits 2
}

test_blocking_calls_hold_nothing_back() {
	KCOMM_TRANSPORTS=tcp exits 0 kcomm-run -n 2 "${python[@]}" -c 'import kcomm, os, time
with kcomm.init() as ep:
    ep.world.barrier()
    for _ in range(3):
        ep.recv(bytearray(1), 0) if ep.rank else ep.send(b"x", 1)
    if ep.rank:
        os.mkdir("heard")
    deadline = time.monotonic() + 30
    while not os.path.exists("heard"):
        assert time.monotonic() < deadline
        time.sleep(0.01)'
}

test_an_uncaught_exception_is_a_death() {
	exits 1 kcomm-run -n 3 --keep-going "${python[@]}" "$tests/survivors.py"
	has err 'rank 2 exited with status 1$'
	same "$(sort -u out)" "lost rank 2, and the other 2 went on"
	lines out 2
}

test_sends_outlive_the_script() {
	exits 0 kcomm-run -n 2 "${python[@]}" -c 'import kcomm
ep = kcomm.init()
print(ep.recv(bytearray(1 << 20), 0).nbytes) if ep.rank else ep.isend(bytes(1 << 20), 1)'
	same "$(cat out)" 1048576
}

test_the_manuals_program() {
	extract_programs "$top/docs/python.md"
	sed -i "s| python3 | ${python[*]@Q} |" ring.py.commands
	replay ring.py
}

test_types_match_the_extension() {
	needs mypy
	MYPYPATH=$PYTHONPATH exits 0 "${python[@]}" -m mypy.stubtest \
		--allowlist "$tests/stub-only.txt" kcomm._native
}

test_inside_mpi4py() {
	needs mpi4py
	exits 0 "${mpirun[@]}" -n 2 "${python[@]}" -c 'import kcomm
from mpi4py import MPI
for ep in kcomm.init(comm=MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)), kcomm.init():
    ranks = bytearray(2)
    ep.world.allgather(bytes([MPI.COMM_WORLD.rank]), ranks)
    if MPI.COMM_WORLD.rank == 0:
        print(*ranks)'
	same "$(paste -sd, out)" "1 0,0 1"
}

test_train_matches_scikit_learn() {
	needs sklearn
	for ranks in 1 2 3; do
		exits 0 kcomm-run -n $ranks "${python[@]}" "$train" -o $ranks.json
		has out '^step +10: loss'
		has out "^converged .* 569 training samples, across $ranks rank"
	done
	exits 0 "$interpreter" "$tests/judge.py" breast_cancer 1 {1,2,3}.json
}

# The first line spans a whole rank's share, and only the last has the last feature and class.
test_train_on_an_svmlight_file() {
	needs sklearn
	{
		printf '1 1:0.5 2:3 # %0400d\n' 0
		printf '%s\n' '-1 1:2 3:-1' '# a comment' '1 2:1' '-1 1:1 2:-4' '1 3:2'
		printf '7 1:-1 5:9'
	} >data.svm
	exits 0 kcomm-run -n 3 "${python[@]}" "$train" data.svm -C 2 -o model.json
	has out ' 6 training samples'
	exits 0 "$interpreter" "$tests/judge.py" data.svm 2 model.json
	echo ' 6:one' >>data.svm
	exits 1 kcomm-run -n 2 "${python[@]}" "$train" data.svm
	has err 'cannot use data.svm'
}

for module in pip setuptools wheel numpy; do
	needs $module
done
isolate "$@" || true
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
export PYTHONPATH=$staging/site PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1
install_package || fail "FAIL python.install"
echo "ok python.install"
run_cases "$@"
