"""Trains the twin on CMUdict and writes the weights and vocabularies of examples/g2p."""

import itertools
import random
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from bench.g2p import dictionary, twin

EXAMPLE = Path(__file__).parents[2] / "examples/g2p"
EMBED = 64
HIDDEN = 128
EPOCHS = 20
BATCH = 128
PEAK_RATE = 5e-3
DROPOUT = 0.1
PADDING = -100  # cross_entropy ignores this label

Pair = tuple[list[int], list[int]]


def initial_weights() -> twin.Weights:
    shapes = twin.encoder_shapes(len(dictionary.LETTERS), EMBED, HIDDEN)
    shapes |= twin.decoder_shapes(len(dictionary.PHONEMES), EMBED, HIDDEN)
    weights = {}
    for name, shape in shapes.items():
        is_table = name in ("letters.weight", "words.weight")
        deviation = 1.0 if is_table else (3 * shape[-1]) ** -0.5
        weights[name] = (deviation * torch.randn(shape)).requires_grad_()
    return weights


def shuffled_batches(pairs: list[Pair]) -> list[tuple[Tensor, Tensor]]:
    """Batches of words of one length, with targets of similar length to keep padding small."""
    ordered = sorted(pairs, key=lambda pair: (len(pair[0]), len(pair[1]) + 2 * random.random()))
    batches = []
    for _, group in itertools.groupby(ordered, key=lambda pair: len(pair[0])):
        while batch := list(itertools.islice(group, BATCH)):
            letters = torch.tensor([word for word, _ in batch])
            targets = [torch.tensor([twin.BOS, *phonemes, twin.EOS]) for _, phonemes in batch]
            batches.append((letters, pad_sequence(targets, True, PADDING)))
    random.shuffle(batches)
    return batches


def cost(weights: twin.Weights, letters: Tensor, target: Tensor) -> Tensor:
    logits = twin.teacher_forced(weights, letters, target[:, :-1].clamp(min=0), DROPOUT)
    return cross_entropy(logits.flatten(0, 1), target[:, 1:].flatten(), reduction="sum")


def train(pairs: list[Pair]) -> twin.Weights:
    weights = initial_weights()
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=0.05, fused=True)
    steps = EPOCHS * len(shuffled_batches(pairs))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, steps, pct_start=0.05)
    for epoch in range(1, EPOCHS + 1):
        total = 0.0
        for letters, target in shuffled_batches(pairs):
            optimizer.zero_grad()
            batch_cost = cost(weights, letters, target)
            (batch_cost / BATCH).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 5.0)
            optimizer.step()
            schedule.step()
            total += batch_cost.item()
        print(f"epoch {epoch}: cost {total / len(pairs):.4f} a word", flush=True)
    return weights


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    training, _ = dictionary.load()
    pairs = [(dictionary.spell(word), ids) for word, all_ids in training.items() for ids in all_ids]
    save_file(train(pairs), EXAMPLE / "weights.safetensors")
    (EXAMPLE / "letters.txt").write_text("\n".join(dictionary.LETTERS) + "\n")
    (EXAMPLE / "phonemes.txt").write_text("\n".join(dictionary.PHONEMES) + "\n")


if __name__ == "__main__":
    main()
