"""Trains a small Llama under torchrun with gradient accumulation, and prints the time of each optimizer step."""

import argparse
import itertools
import signal
import tempfile
import time
from typing import Any

import torch
import torch.distributed as dist
import transformers
from torch.distributed.fsdp import fully_shard
from train import LIFE_SECONDS, join_job, say

MICRO_BATCHES, BATCH, TOKENS, VOCABULARY = 4, 2, 128, 4096


class Stopwatch:
    def __init__(self) -> None:
        self.steps, self.last = 0, time.perf_counter()

    def end_step(self) -> None:
        torch.cuda.synchronize()
        self.steps, earlier, self.last = self.steps + 1, self.last, time.perf_counter()
        if dist.get_rank() == 0:
            say(f"step {self.steps} took {1000 * (self.last - earlier):.3f} ms")


def build_model() -> Any:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY, hidden_size=256, intermediate_size=1024, num_hidden_layers=3, num_attention_heads=4
    )
    return transformers.LlamaForCausalLM(config).cuda()


def under_trainer() -> None:
    """The Trainer wraps the model in DDP, and reduces the gradients only in the last micro-batch."""
    stopwatch, callback = Stopwatch(), transformers.TrainerCallback()
    callback.on_step_end = lambda *_, **__: stopwatch.end_step()
    texts = [{"input_ids": text, "labels": text} for text in torch.randint(VOCABULARY, (4096, TOKENS))]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            gradient_accumulation_steps=MICRO_BATCHES,
            max_steps=1_000_000,
            logging_steps=10,
            save_strategy="no",
            disable_tqdm=True,
        )
        transformers.Trainer(build_model(), arguments, train_dataset=texts, callbacks=[callback]).train()


def under_fsdp2() -> None:
    """Every micro-batch gathers the weights, and only the last reduces the gradients."""
    stopwatch, model = Stopwatch(), build_model()
    for module in [*model.model.layers, model]:
        fully_shard(module)
    optimizer = torch.optim.AdamW(model.parameters())
    for micro_batch in itertools.cycle(range(1, MICRO_BATCHES + 1)):
        model.set_requires_gradient_sync(micro_batch == MICRO_BATCHES)
        texts = torch.randint(VOCABULARY, (BATCH, TOKENS)).cuda()
        model(input_ids=texts, labels=texts).loss.backward()
        if micro_batch == MICRO_BATCHES:
            optimizer.step()
            optimizer.zero_grad()
            stopwatch.end_step()


if __name__ == "__main__":
    frameworks = {"trainer": under_trainer, "fsdp2": under_fsdp2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=frameworks)
    train = frameworks[parser.parse_args().framework]
    signal.alarm(LIFE_SECONDS)
    join_job()
    train()
