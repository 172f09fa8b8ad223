import os
import string

import pytest

from tests import workspaces

# Tests bring their own tiny weights, and so show that a run needs no network.
os.environ["HF_HUB_OFFLINE"] = "1"


_SLOW_FIXTURES = {"tiny_weights", "browser"}


def pytest_collection_modifyitems(items):
    for item in items:
        if not _SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def own_config_folder(tmp_path_factory):
    """Delivering a model writes a secret key there, which must not be the developer's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """Folders in the Hub's layout, with random weights: `resnet` and `bert`."""
    import timm
    import torch
    from timm.models._hub import save_for_hf
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    resnet = timm.create_model("test_resnet", zero_init_last=False)
    save_for_hf(resnet, folder / "resnet", safe_serialization=True)
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    tokenizer = BertTokenizer({word: i for i, word in enumerate(words)}, model_max_length=512)
    tokenizer.save_pretrained(folder / "bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(words), intermediate_size=16, **sizes)
    BertModel(config).save_pretrained(folder / "bert")
    return folder


@pytest.fixture(scope="session")
def finished(tmp_path_factory, tiny_weights):
    """A tiny workspace after every stage. Tests that change it use `workspaces.fork`."""
    folder = workspaces.start(tmp_path_factory.mktemp("run"), workspaces.tiny_params(tiny_weights))
    return workspaces.run(folder, workspaces.ALL)
