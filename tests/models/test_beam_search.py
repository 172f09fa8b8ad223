from copy import deepcopy

import pytest
import torch
from torch.overrides import TorchFunctionMode

from radscribe.models.generators.beam import GPU_CHECK_INTERVAL, BeamConfig, beam_search
from radscribe.models.generators.cache import CachedDecoder
from radscribe.models.generators.decoder import Decoder
from radscribe.models.generators.hierarchical.words import WordDecoder, WordStepper
from radscribe.models.generators.transformer import decode
from radscribe.models.generators.vocabulary import END, PAD, START, STOP, UNKNOWN

WORDS, WIDTH, STUDIES = 8, 16, 9
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
SEARCHES = [
    BeamConfig(beams=1, max_tokens=12),
    BeamConfig(beams=3, max_tokens=14),
    BeamConfig(beams=4, max_tokens=14, length_penalty=0),
    BeamConfig(beams=3, max_tokens=16, min_tokens=9, block_repeats=True),
]


def sentences_of(ids):
    return [part.split() for part in " ".join(map(str, ids)).split(str(STOP))]


def may_follow(ids, token, search):
    *whole, current = sentences_of(ids)
    if token == END:
        return bool(ids) and not current and len(ids) >= search.min_tokens
    if token == STOP:
        return bool(current) and not (search.block_repeats and current in whole)
    return token not in (PAD, START, UNKNOWN)


def naive_search(next_logits, search):
    """One study, plain lists, and the whole prefix through the model at every step."""
    beams = [([], 0.0)]
    for _ in range(search.max_tokens):
        candidates = [beam for beam in beams if beam[0][-1:] == [END]]
        for ids, total in (beam for beam in beams if beam[0][-1:] != [END]):
            scores = next_logits(torch.tensor([[START, *ids]])).log_softmax(-1).tolist()
            allowed = (token for token in range(WORDS) if may_follow(ids, token, search))
            candidates += [([*ids, token], total + scores[token]) for token in allowed]
        candidates.sort(key=lambda beam: -beam[1] / len(beam[0]) ** search.length_penalty)
        beams = candidates[: search.beams]
    return [([token for token in ids if token != END], total) for ids, total in beams]


def assert_same(found, expected):
    assert [beam.ids for beam in found] == [ids for ids, _ in expected]
    assert [beam.log_prob for beam in found] == pytest.approx([p for _, p in expected], abs=1e-4)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("device", DEVICES)
@torch.no_grad()
def test_cached_search_equals_a_naive_one(search, seed, device):
    torch.manual_seed(seed)
    decoder = Decoder(WORDS, WIDTH, 2, 2, 32, search.max_tokens).eval()
    decoder.out.weight *= 3
    decoder.out.bias[[STOP, END]] += 1
    memory, visible = 5 * torch.randn(STUDIES, 6, WIDTH), torch.rand(STUDIES, 6) < 0.7
    visible[:, 0] = True

    found = decode(deepcopy(decoder).to(device), memory.to(device), visible.to(device), search)

    for beams, slots, mask in zip(found, memory, visible, strict=True):

        def next_logits(ids, slots=slots, mask=mask):
            return decoder(ids, slots[None], mask[None])[0, -1]

        assert len(beams) == search.beams
        assert_same(beams, naive_search(next_logits, search))
    assert len({tuple(beams[0].ids) for beams in found}) > 1


@torch.no_grad()
def test_a_search_in_bfloat16_finds_beams_of_about_the_same_probability():
    torch.manual_seed(0)
    decoder, search = Decoder(WORDS, WIDTH, 2, 2, 32, 20).eval(), BeamConfig(1, 20, 20)
    memory, visible = torch.randn(STUDIES, 6, WIDTH), torch.ones(STUDIES, 6, dtype=torch.bool)
    exact = [beams[0].log_prob for beams in decode(decoder, memory, visible, search)]
    with torch.autocast("cpu"):
        rounded = [beams[0].log_prob for beams in decode(decoder, memory, visible, search)]
    assert rounded != exact and sum(rounded) == pytest.approx(sum(exact), rel=0.03)


class CountWaits(TorchFunctionMode):
    """Counts the calls that would make the program wait for a GPU."""

    count = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        self.count += function.__name__ in ("__int__", "__bool__", "item", "tolist", "nonzero")
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize("min_tokens", [0, 60])
@torch.no_grad()
def test_a_gpus_settings_give_the_same_beams_and_seldom_wait(min_tokens):
    torch.manual_seed(0)
    decoder, search = Decoder(WORDS, WIDTH, 2, 2, 32, 60).eval(), BeamConfig(3, 60, min_tokens)
    memory, visible = 5 * torch.randn(STUDIES, 6, WIDTH), torch.ones(STUDIES, 6, dtype=torch.bool)
    expected = decode(decoder, memory, visible, search)

    with CountWaits() as waits:
        stepper = CachedDecoder(decoder, memory, visible, 3)
        found = beam_search(stepper, STUDIES, search, memory.device, GPU_CHECK_INTERVAL)

    for beams, others in zip(found, expected, strict=True):
        assert_same(beams, [(one.ids, one.log_prob) for one in others])
    assert 0 < waits.count < 30


@torch.no_grad()
def test_the_word_lstm_is_searched_as_a_naive_search_would():
    torch.manual_seed(0)
    decoder, search = WordDecoder(WORDS, WIDTH).eval(), SEARCHES[2]
    decoder.out.weight *= 8
    topics = 3 * torch.randn(STUDIES, WIDTH)

    found = beam_search(WordStepper(decoder, topics, 4), STUDIES, search, torch.device("cpu"))

    for beams, topic in zip(found, topics, strict=True):

        def next_logits(ids, topic=topic):
            return decoder.out(decoder(ids, topic[None])[0][0, -1])

        assert_same(beams, naive_search(next_logits, search))


def test_the_word_lstm_stays_in_float32_under_autocast():
    decoder, ids = WordDecoder(WORDS, WIDTH), torch.randint(WORDS, (STUDIES, 5))
    topics = torch.randn(STUDIES, WIDTH).bfloat16()
    with torch.autocast("cpu"):
        hidden, _ = decoder(ids, topics)
        beams = beam_search(WordStepper(decoder, topics, 3), STUDIES, SEARCHES[1], ids.device)
    assert torch.equal(hidden, decoder(ids, topics.float())[0])
    assert all(beams)
