"""Record the trial that notebooks 08 to 10 read: two small models on llama.cpp, three repeats.

    python .ci/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct MODELS/SmolLM2-135M-Instruct.gguf
    python .ci/to_gguf.py HuggingFaceTB/SmolLM2-360M-Instruct MODELS/SmolLM2-360M-Instruct.gguf
    python benchmarks/record_trial.py PATH/TO/llama-server MODELS NEW_FOLDER --hardware "what it ran on"

Sampling is not seeded, so another recording gives other outputs and needs its own reviews.
"""

import argparse
import http.client
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import evalkit as ek

CONVERSATIONS = Path(__file__).resolve().parent.parent / "data" / "trial" / "conversations"
PORTS = {"135M": 8135, "360M": 8360}


@contextmanager
def serving(program: Path, weights: Path, model: str, port: int) -> Iterator[None]:
    options = {"model": weights, "alias": model, "host": "127.0.0.1", "port": port}
    options |= {"ctx-size": 2048, "parallel": 1, "threads": 1}
    command = [
        program,
        "--no-warmup",
        *(str(word) for name, v in options.items() for word in (f"--{name}", v)),
    ]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while True:
            time.sleep(1)
            if server.poll() is not None:
                raise SystemExit(f"llama-server stopped. To see why, run: {' '.join(map(str, command))}")
            with suppress(OSError):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
                connection.request("GET", "/health")
                if connection.getresponse().status == 200:
                    break
        yield
    finally:
        server.terminate()
        server.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("program", "models", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--hardware", required=True)
    given = parser.parse_args()
    endpoints = [
        ek.Endpoint(
            f"http://127.0.0.1:{port}/v1",
            f"HuggingFaceTB/SmolLM2-{size}-Instruct",
            name=f"SmolLM2-{size}",
            temperature=0.5,
            max_tokens=256,
            parameters={"repeat_penalty": 1.2},
            json_mode="schema",
            concurrency=1,
            hardware=given.hardware,
            quantisation="Q8_0",
            start="cold",
        )
        for size, port in PORTS.items()
    ]
    with ExitStack() as servers:
        for endpoint, port in zip(endpoints, PORTS.values(), strict=True):
            weights = given.models / f"{endpoint.model.partition('/')[2]}.gguf"
            servers.enter_context(serving(given.program, weights, endpoint.model, port))
        documents = ek.trials.load_conversations(CONVERSATIONS)
        samples = ek.run_models(documents, endpoints, ek.trials.NOTE, given.folder, 3, gate=True, budget=700)
    print(samples.groupby(["system", "status"]).size())


if __name__ == "__main__":
    main()
