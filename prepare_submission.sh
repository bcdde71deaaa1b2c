#!/bin/sh
# Usage: ./prepare_submission.sh ID [ASSIGNMENT] [--pdf]
here=$(cd "$(dirname "$0")" && pwd)
if [ -n "$PYTHON" ]; then
    python=$PYTHON
elif [ -x "$here/.venv/bin/python" ]; then
    python=$here/.venv/bin/python
else
    python=$(command -v python || command -v python3) || { echo "Python is not installed, or not on PATH." >&2; exit 1; }
fi
PYTHONUTF8=1 PYTHONPATH="$here${PYTHONPATH:+:$PYTHONPATH}" exec "$python" -m coursekit "$@"
