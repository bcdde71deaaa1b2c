#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the image.
set -euo pipefail
root="${AUTOGRADER_ROOT:-/autograder}"
tools="$root/environment"

if ! python3 -m pip --version >/dev/null 2>&1 || [[ "$(/sbin/ldconfig -p)" != *libseccomp.so.2* ]]; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-pip libseccomp2
fi

# The base image's Python is too old. uv fetches the version that the keys were made with.
python3 -m pip install --no-cache-dir --upgrade --target "$tools/uv" uv
UV_PYTHON_INSTALL_DIR="$tools/python" "$tools/uv/bin/uv" venv --no-cache --no-project --clear --seed \
    --python "$(cat "$root/source/python-version")" "$tools/venv"
pip=("$tools/venv/bin/python" -m pip install --no-cache-dir)
if torch=$(grep '^torch==' "$root/source/requirements.txt"); then
    # PyPI's PyTorch for Linux brings gigabytes of CUDA libraries.
    "${pip[@]}" --no-deps --retries 1 --extra-index-url https://download.pytorch.org/whl/cpu "$torch"
fi
"${pip[@]}" --requirement "$root/source/requirements.txt"
chmod -R a+rX "$tools"  # Student code runs as another user.

if [ "$root" = /autograder ]; then
    rm -f /tmp/autograder.zip  # Where the build unpacks it from. It holds the secret key, and anyone may read it.
fi

# A fault should stop the build, not the first student.
bash "$root/source/run_autograder" --check
