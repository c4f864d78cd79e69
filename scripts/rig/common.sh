# shellcheck shell=bash
# Shared by the scripts of this folder. Each takes `up` or `down`, and can be run again.

export MCP_CONFINE_RIG=${MCP_CONFINE_RIG:-/var/tmp/mcp-confine-rig}
# The tests also run as a second user, who must be able to read what is installed here.
umask 022
mkdir -p "$MCP_CONFINE_RIG"
if [ ! -O "$MCP_CONFINE_RIG" ]; then
    echo "$MCP_CONFINE_RIG belongs to another user; name another folder in MCP_CONFINE_RIG" >&2
    exit 2
fi
export PATH="$PATH:$MCP_CONFINE_RIG/bin"

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
apt_install() {
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "installing ${missing[*]}" >&2
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
    if [ -z "$(find "$MCP_CONFINE_RIG/apt-updated" -mmin -60 2>/dev/null)" ]; then
        as_root "${apt[@]}" update && touch "$MCP_CONFINE_RIG/apt-updated"
    fi
    as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Runs a command unless it has already succeeded, with the same words, for this folder.
once_in() {
    local folder=$MCP_CONFINE_RIG/$1
    shift
    [ "$(cat "$folder/.made-by" 2>/dev/null)" != "$*" ] || return 0
    rm -rf "$folder"
    mkdir -p "$folder"
    (cd "$folder" && "$@") && echo "$*" >"$folder/.made-by"
}

# npm_install FOLDER PACKAGE@VERSION…: into $MCP_CONFINE_RIG/FOLDER/node_modules.
npm_install() {
    once_in "$1" npm install --prefix . --ignore-scripts --no-audit --no-fund --loglevel error "${@:2}"
}

# pip_install FOLDER PACKAGE==VERSION…: a virtual environment at $MCP_CONFINE_RIG/FOLDER, on the
# system's Python. `scripts/rig/base` provides uv.
pip_install() {
    once_in "$1" new_environment "${@:2}"
}

new_environment() {
    uv venv -q --python /usr/bin/python3 --allow-existing . &&
        uv pip install -q --python bin/python --link-mode copy --compile-bytecode "$@"
}
