# shellcheck shell=bash
# Source this in bash, with the project's Python environment active. It installs llama.cpp from conda-forge
# and SmolLM2-135M-Instruct outside the checkout, serves the model on loopback, exports its base URL as
# EVALKIT_TEST_ENDPOINT for tests/live/, and stops the server when the shell exits.
# An EXIT trap set earlier is kept. One set later must call stop_llama_server itself.

stop_llama_server() {
    if [[ -n ${llama_pid:-} ]]; then
        kill "$llama_pid" 2>/dev/null || true
        wait "$llama_pid" 2>/dev/null || true
        llama_pid=
    fi
}

start_llama_server() {
    local home=${EVALKIT_LLAMA_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/evalkit-llama}
    local model=HuggingFaceTB/SmolLM2-135M-Instruct port installer earlier
    local weights=$home/${model#*/}.gguf server=$home/env/bin/llama-server
    mkdir -p "$home" || return

    if [[ ! -x $server ]]; then
        if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
            echo "The live tests need micromamba, mamba or conda to install llama.cpp." >&2
            return 1
        fi
        "$installer" create --yes --quiet --prefix "$home/env" --override-channels --channel conda-forge \
            'llama.cpp=*=cpu*' || return
    fi
    if [[ ! -s $weights ]]; then
        python -c 'import gguf' 2>/dev/null || python -m pip install --quiet gguf || return
        python "$(dirname "${BASH_SOURCE[0]}")/to_gguf.py" "$model" "$weights" || return
    fi

    port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])') || return
    "$server" --model "$weights" --alias "$model" --host 127.0.0.1 --port "$port" \
        --ctx-size 2048 --parallel 1 --threads 1 </dev/null >"$home/server.log" 2>&1 &
    llama_pid=$!
    eval "set -- $(trap -p EXIT)"
    earlier=${3:-}
    # shellcheck disable=SC2064
    trap "stop_llama_server; $earlier" EXIT

    for _ in $(seq 240); do
        if python - "$port" 2>/dev/null <<'PYTHON'
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=5)
connection.request("GET", "/health")
sys.exit(connection.getresponse().status != 200)
PYTHON
        then
            export EVALKIT_TEST_ENDPOINT=http://127.0.0.1:$port/v1
            return 0
        fi
        kill -0 "$llama_pid" 2>/dev/null || break
        sleep 0.5
    done
    echo "llama-server did not start:" >&2
    tail -n 30 "$home/server.log" >&2
    return 1
}

start_llama_server
