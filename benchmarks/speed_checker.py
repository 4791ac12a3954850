"""The fact checker against the usual recipe on the same base weights: python benchmarks/speed_checker.py

The usual recipe is stock transformers in float32, with every summary sentence against every 350-token chunk.
Both get the same news summaries, one per article, with an empty cache and the model already loaded.
"""

import os
import resource
import tempfile
import time

import fact_sets
import pandas as pd
import torch

import evalkit as ek
from evalkit.models.encoder import placement
from evalkit.models.weights import model_folder
from evalkit.text.sentences import sentence_spans


def usual_recipe(samples: pd.DataFrame) -> float:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model_folder())
    model = AutoModelForSequenceClassification.from_pretrained(model_folder(), dtype=torch.float32).eval()
    began = time.perf_counter()
    for source, candidate in zip(samples["source"], samples["candidate"], strict=True):
        ids = tokenizer.encode(source, add_special_tokens=False, verbose=False)
        chunks = [tokenizer.decode(ids[first : first + 350]) for first in range(0, len(ids), 350)]
        pairs = [
            (chunk, candidate[start:end]) for start, end in sentence_spans(candidate) for chunk in chunks
        ]
        with torch.inference_mode():
            model(**tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt"))
    return time.perf_counter() - began


def main() -> None:
    news = fact_sets.public("realsumm").groupby("doc_id").sample(1, random_state=0)[["source", "candidate"]]
    with tempfile.TemporaryDirectory() as os.environ["EVALKIT_CACHE"]:
        ek.check_facts(news[-1:])
        times = []
        for _ in range(2):
            began = time.perf_counter()
            ek.check_facts(news[:16])
            times.append(time.perf_counter() - began)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    usual = usual_recipe(news[:16])
    print(
        f"{placement()}: {16 / times[0]:.1f} summaries a second, {usual / times[0]:.1f} times the usual recipe ({16 / usual:.2f})"
    )
    print(f"{memory:.1f} GB at most; from the cache, {16 / times[1]:.0f} a second")


if __name__ == "__main__":
    main()
