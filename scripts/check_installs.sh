#!/usr/bin/env bash
# Installs rforest in clean environments outside the checkout, and runs the README's example in each.
#
#   scripts/check_installs.sh CHECK...
#
#   wheel     the manylinux abi3 wheel, first with its own dependencies alone
#   sdist     the source archive
#   git       a git+file:// URL of the last commit
#   oldest    the wheel on $OLDEST_PYTHON (python3.10) with the oldest dependencies that we declare
#   newest    the wheel on $NEWEST_PYTHON (python3.13)
#   no-avx    the wheel on an emulated CPU without AVX; needs qemu-user
#   aarch64   the core's tests on an emulated Arm; needs that target's standard library and C compiler
#
# Set CARGO_TARGET_DIR to let the builds from source share their work.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
cd "$scratch"

awk '/^```python$/ { inside = 1; next } inside && /^```/ { exit } inside' "$checkout/README.md" >example.py

maturin() {
    make -s -C "$checkout" "${VENV:-.venv}/.has-build"
    (cd "$checkout" && "${VENV:-.venv}/bin/maturin" "$@" --out "$scratch/dist")
}

# new_environment PYTHON REQUIREMENT...
new_environment() {
    "$1" -m venv --clear env
    env/bin/python -m pip install --quiet "pip>=25.1"
    env/bin/python -m pip install --quiet "${@:2}"
}

# with_wheel PYTHON REQUIREMENT...
with_wheel() {
    compgen -G 'dist/*.whl' >/dev/null || maturin build --release
    new_environment "$@" dist/rforest-*-abi3-manylinux*.whl
}

# run_example [EMULATOR...]
run_example() {
    grep -q rforest example.py || { echo "README.md has no Python example" >&2 && exit 1; }
    "$@" env/bin/python "$checkout/scripts/smoke.py"
    # The example's data comes from other packages; they must not upgrade what is being checked.
    env/bin/python -m pip freeze --exclude rforest >installed.txt
    env/bin/python -m pip install --quiet --constraint installed.txt --group "$checkout/pyproject.toml:demo"
    "$@" env/bin/python example.py
}

for check in "${@:?name the checks to run}"; do
    echo "== $check"
    case $check in
    wheel)
        with_wheel python3
        run_example
        ;;
    sdist)
        maturin sdist
        new_environment python3 dist/rforest-*.tar.gz
        run_example
        ;;
    git)
        new_environment python3 "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
        run_example
        ;;
    oldest)
        sed -n '/^dependencies = \[/,/^\]/s/^ *"\(.*\)>=\(.*\)",$/\1==\2/p' "$checkout/pyproject.toml" >oldest.txt
        grep -q numpy oldest.txt
        with_wheel "${OLDEST_PYTHON:-python3.10}" --requirement oldest.txt
        run_example
        ;;
    newest)
        with_wheel "${NEWEST_PYTHON:-python3.13}"
        run_example
        ;;
    no-avx)
        with_wheel python3
        # Left to guess, the OpenBLAS in numpy can pick kernels that the emulated CPU lacks.
        OPENBLAS_CORETYPE=Nehalem run_example qemu-x86_64 -cpu Nehalem
        ;;
    aarch64)
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
            CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
            cargo test --manifest-path "$checkout/Cargo.toml" -p rforest-core --target aarch64-unknown-linux-gnu
        ;;
    *)
        echo "unknown check: $check" >&2
        exit 2
        ;;
    esac
done
