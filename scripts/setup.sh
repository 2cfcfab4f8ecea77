# Sourced by the other scripts. Moves to the project's root and defines `setup LOCK [FOLDER]`, which makes
# a virtual environment, installs requirements/LOCK.txt and the project into it, and puts it on PATH.

cd "$(dirname "$0")/.."

fail() {
    echo "$1" >&2
    exit 1
}

find_python() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.14 python3.13 python3.12 python3.11 python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "Firelane needs Python 3.11 or later. Install it, or set PYTHON to its path."
}

make_venv() {
    find_python
    "$python" -m venv "$venv" >&2 ||
        fail "$python could not make $venv. On Debian and Ubuntu, install the python3-venv package."
}

# uv takes seconds where pip takes a minute. It ignores pip's configuration, so pip gets its turn too.
install_locked() {
    { command -v uv >/dev/null && uv pip install --quiet --python "$venv" --no-deps "$@"; } ||
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile "$@"
}

setup() {
    lock=requirements/$1.txt
    venv=$PWD/${2:-.venv}
    stamp=$venv/installed-$1
    # The path counts because an environment stops working when its folder is moved.
    wanted="$venv $(cat "$lock" pyproject.toml | cksum)"
    if [ ! -x "$venv/bin/python" ] || [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        echo "Installing $lock into $venv" >&2
        "$venv/bin/pip" --version >/dev/null 2>&1 || make_venv
        install_locked --require-hashes --requirement "$lock" >&2
        install_locked --editable . >&2
        echo "$wanted" >"$stamp"
    fi
    # Without cached bytecode each process would take twice as long to start.
    unset PYTHONDONTWRITEBYTECODE
    export PATH="$venv/bin:$PATH"
}
