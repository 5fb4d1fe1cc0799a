import numpy as np
import pytest


@pytest.mark.parametrize("attention", ["additive", "luong"])
@pytest.mark.parametrize("context_feed", [False, True])
def test_stepwise_nll_equals_teacher_forced_nll(
    create_model, batch, compute_terms, create_request, compute_stepwise_nll, attention, context_feed
):
    options = {"layer_norm": context_feed, "tie_embeddings": not context_feed}
    model = create_model("seq2seq", attention=attention, context_feed=context_feed, **options)
    stepwise = compute_stepwise_nll(model, *model.start(create_request(batch[0])), batch[1])
    np.testing.assert_allclose(stepwise, compute_terms(model, *batch)["nll"], rtol=1e-4)
