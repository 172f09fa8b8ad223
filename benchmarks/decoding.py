"""Beam search beside transformers and CTranslate2, at one shape and with random weights.

Each is timed at every batch size and precision below, and credited with its best.
"""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from radscribe.core.params import ComputeParams
from radscribe.models.generators.beam import BeamConfig
from radscribe.models.generators.decoder import Decoder
from radscribe.models.generators.transformer import decode
from radscribe.training import device

BEAMS, TOKENS, REGIONS, LAYERS, WIDTH, FEEDFORWARD, HEADS, WORDS = 3, 60, 49, 3, 512, 512, 8, 760
BATCHES = (32, 128)
_TURNS = 5
_CORES = torch.get_num_threads()

Run = Callable[[int], list[int]]
"""Decodes that many reports, and returns their lengths."""


def _runtimes() -> dict[str, device.Runtime]:
    chosen = (device.start(ComputeParams(precision=one)) for one in ("float32", "auto"))
    return {"bfloat16" if runtime.bfloat16 else "float32": runtime for runtime in chosen}


def radscribe_runs() -> Iterator[tuple[str, Run]]:
    search = BeamConfig(BEAMS, TOKENS, min_tokens=TOKENS, block_repeats=True)

    @torch.no_grad()
    def run(decoder: Decoder, runtime: device.Runtime, batch: int) -> list[int]:
        memory = torch.randn(batch, REGIONS, WIDTH, device=runtime.device)
        visible = memory.new_ones(batch, REGIONS, dtype=torch.bool)
        with runtime.autocast():
            written = decode(decoder, memory, visible, search)
        return [len(beam.ids) for beams in written for beam in beams]

    for precision, runtime in _runtimes().items():
        decoder = Decoder(WORDS, WIDTH, LAYERS, HEADS, FEEDFORWARD, TOKENS).eval()
        yield precision, partial(run, decoder.to(runtime.device), runtime)


def transformers_runs() -> Iterator[tuple[str, Run]]:
    from transformers import BartConfig, BartForConditionalGeneration
    from transformers.modeling_outputs import BaseModelOutput

    shape: dict[str, Any] = {
        "vocab_size": WORDS,
        "d_model": WIDTH,
        "encoder_layers": 0,
        "decoder_layers": LAYERS,
        "decoder_attention_heads": HEADS,
        "decoder_ffn_dim": FEEDFORWARD,
        "activation_function": "relu",
    }

    def run(model: Any, batch: int) -> list[int]:
        memory: Any = torch.randn(batch, REGIONS, WIDTH, dtype=model.dtype, device=model.device)
        ids = model.generate(
            encoder_outputs=BaseModelOutput(memory),
            num_beams=BEAMS,
            num_return_sequences=BEAMS,
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
        )
        return [len(row) - 1 for row in ids]

    for precision, runtime in _runtimes().items():
        model: Any = BartForConditionalGeneration(BartConfig(**shape))
        yield precision, partial(run, model.to(runtime.device, getattr(torch, precision)).eval())


def _ctranslate2_spec() -> Any:
    """It cannot be given image features, so it also runs one encoder layer on 49 tokens."""
    from ctranslate2.specs import TransformerSpec

    spec, rng = TransformerSpec.from_config((1, LAYERS), HEADS), np.random.default_rng(0)

    def fill(linear: Any, outputs: int, inputs: int = WIDTH) -> None:
        linear.weight = rng.standard_normal((outputs, inputs), np.float32) * inputs**-0.5

    def fill_norm(norm: Any) -> None:
        norm.gamma, norm.beta = np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)

    for part in (spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection):
        fill(part, WORDS)
    for stack in (spec.encoder, spec.decoder):
        fill_norm(stack.layer_norm)
        for layer in stack.layer:
            attentions = [(layer.self_attention, [3, 1])]
            attentions += [(layer.attention, [1, 2, 1])] if stack is spec.decoder else []
            for attention, widths in attentions:
                fill_norm(attention.layer_norm)
                for linear, times in zip(attention.linear, widths, strict=True):
                    fill(linear, times * WIDTH)
            fill_norm(layer.ffn.layer_norm)
            fill(layer.ffn.linear_0, FEEDFORWARD)
            fill(layer.ffn.linear_1, WIDTH, FEEDFORWARD)
    words = ["<s>", "</s>", "<unk>", *map(str, range(WORDS - 3))]
    spec.register_source_vocabulary(words)
    spec.register_target_vocabulary(words)
    spec.validate()
    spec.optimize()
    return spec


def ctranslate2_runs() -> Iterator[tuple[str, Run]]:
    import ctranslate2

    def run(translator: Any, batch: int) -> list[int]:
        results = translator.translate_batch(
            [list(map(str, range(REGIONS)))] * batch,
            max_batch_size=batch // translator.num_translators,
            beam_size=BEAMS,
            num_hypotheses=BEAMS,
            min_decoding_length=TOKENS,
            max_decoding_length=TOKENS,
        )
        return [len(hypothesis) for result in results for hypothesis in result.hypotheses]

    kind, cores = "cuda" if torch.cuda.is_available() else "cpu", _CORES
    with TemporaryDirectory() as folder:
        _ctranslate2_spec().save(folder)
        supported = ctranslate2.get_supported_compute_types(kind)
        for precision in sorted({"float32", "bfloat16", "int8"} & supported):
            for workers in sorted({1, cores}):
                threads = {"inter_threads": workers, "intra_threads": cores // workers}
                translator = ctranslate2.Translator(folder, kind, compute_type=precision, **threads)
                yield f"{precision}, {workers} at once", partial(run, translator)


def _rate(run: Run, batch: int) -> float:
    """Every batch size writes as many reports, or a short run could win by a quiet moment."""
    reports, start = max(BATCHES), time.perf_counter()
    lengths = [length for _ in range(reports // batch) for length in run(batch)]
    seconds = time.perf_counter() - start
    torch.set_num_threads(_CORES)  # CTranslate2 changes OpenMP's thread count for everyone.
    if lengths != [TOKENS] * (reports * BEAMS):
        raise RuntimeError(f"a decoder wrote reports of {set(lengths)} tokens, not {TOKENS}")
    return round(reports / seconds, 1)


def measure() -> dict[str, Any]:
    """Every setting is timed once. Machines are noisy, so the decoders then take turns at their
    fastest settings, and the median counts."""
    peers = {"transformers": transformers_runs(), "ctranslate2": ctranslate2_runs()}
    rates: dict[str, dict[str, float]] = {}
    finalists = {}
    for name, runs in ({"radscribe": radscribe_runs()} | peers).items():
        settings: dict[str, Callable[[], float]] = {}
        for precision, run in runs:
            run(2)
            batches = BATCHES[:1] if name == "transformers" else BATCHES  # It gains nothing.
            settings |= {f"{precision}, batch {n}": partial(_rate, run, n) for n in batches}
        rates[name] = {setting: timed() for setting, timed in settings.items()}
        finalists[name] = settings[max(settings, key=rates[name].__getitem__)]
    turns = [{name: timed() for name, timed in finalists.items()} for _ in range(_TURNS)]
    best = {name: median(turn[name] for turn in turns) for name in finalists}
    best["ratio"] = best["radscribe"] / best["ctranslate2"]
    return {"reports_per_second": best, "decoding_settings": rates, "decoding_turns": turns}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
