import pytest
import torch

from evalkit.models.encoder import Encoder
from evalkit.models.weights import model_folder

TEXTS = ["The ferry left at dawn.", "仓库周五盘点，共十二箱。", "Fees rose again. " * 90]


@pytest.fixture(scope="module")
def encoder():
    return Encoder(layers=3, precision="float32")


def test_outputs_equal_those_of_transformers(encoder):
    from transformers import AutoModel

    stock = AutoModel.from_pretrained(model_folder(), dtype=torch.float32, num_hidden_layers=3).eval()
    sequences = [encoder.tokenizer.encode(text).ids for text in TEXTS]
    assert max(map(len, sequences)) > 300  # far enough for the logarithmic position buckets
    for position, states in encoder.states(sequences):
        with torch.no_grad():
            expected = stock(torch.tensor([sequences[position]])).last_hidden_state[0]
        assert torch.allclose(states, expected, atol=2e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_batch_mates_change_nothing(precision):
    encoder = Encoder(layers=2, precision=precision)
    sequences = [encoder.tokenizer.encode(f"Crate {n} left on day {n * 7}.").ids for n in range(40)]
    together = dict(encoder.states(sequences))
    for position in (0, 17, 39):
        [(_, alone)] = encoder.states([sequences[position]])
        assert torch.equal(alone, together[position])
