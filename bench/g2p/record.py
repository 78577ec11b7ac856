"""Measures the twin on the held-out words, and records its beams for netc's tests."""

import json

import torch
from safetensors.torch import load_file

from bench.g2p import dictionary, twin
from bench.g2p.train import EXAMPLE

RECORDING = EXAMPLE.parents[1] / "tests/data/g2p/beams.jsonl"
RECORDED_WORDS = 1000
BEAM = 5
MAX_LENGTH = 50


def pronounce(weights: twin.Weights, word: str) -> list[twin.Hypothesis]:
    encoded = twin.encode(weights, torch.tensor([dictionary.spell(word)]))
    return twin.beam_search(weights, encoded[0], BEAM, MAX_LENGTH)


def json_line(word: str, beams: list[twin.Hypothesis]) -> str:
    results = [{"ids": ids, "score": round(score, 6)} for ids, score in beams]
    return json.dumps({"word": word, "beams": results}, separators=(",", ":")) + "\n"


def main() -> None:
    torch.set_num_threads(1)
    weights = load_file(EXAMPLE / "weights.safetensors")
    _, held_out = dictionary.load()
    beams = {word: pronounce(weights, word) for word in held_out}
    for depth in (1, BEAM):
        wrong = sum(
            all(ids[:-1] not in accepted for ids, _ in beams[word][:depth])
            for word, accepted in held_out.items()
        )
        print(f"best {depth}: {wrong / len(held_out):.1%} of {len(held_out)} words wrong")
    recorded = list(held_out)[:RECORDED_WORDS]
    RECORDING.write_text("".join(json_line(word, beams[word]) for word in recorded))


if __name__ == "__main__":
    main()
