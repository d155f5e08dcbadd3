#!/usr/bin/env bash
# Fails unless every dependency resolves to a wheel for Linux on Arm. It installs nothing: make arm-wheels
set -euo pipefail
cd "$(dirname "$0")/.."
torch=$1

check() { # NAME PYTHON GLIBC PINS EXTRAS
    local resolved
    resolved=$(tr ' ' '\n' <<<"$torch $4" | "${UV:-uv}" pip compile pyproject.toml --constraints - --extra "$5" \
        --python-version "$2" --python-platform "aarch64-manylinux_$3" --only-binary :all: \
        --quiet --no-header --no-annotate)
    echo "$1: $(wc -l <<<"$resolved") packages, all with wheels"
}

extras=sim,export,serve,speech,mcp,scenelm,train,ray
check "Humble (Python 3.10, NumPy 1)" 3.10 2_35 'numpy<2' $extras
check "Jazzy (Python 3.12, NumPy 1)" 3.12 2_39 'numpy<2' $extras
check "JetPack 7 (Python 3.12, NumPy 2)" 3.12 2_39 'numpy>=2' $extras
