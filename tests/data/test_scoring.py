import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetfleet.cache import Cache
from jetfleet.data.synthetic import add_array
from jetfleet_agent.errors import AgentError
from jetfleet_agent.metrics.detections import softmax
from jetfleet_agent.records.data import PackedData, PackedInput, Reference
from jetfleet_agent.records.model import Tensor
from jetfleet_agent.runtimes.lane import Lane
from jetfleet_agent.scoring import score
from tests.data.kit import codes, lanes_for


def logits(samples, classes=10):
    return np.random.RandomState(1).normal(size=(samples, classes)).astype(np.float32)


def packed(cache, values, labels=None, **fields):
    labels = None if labels is None else add_array(cache, np.asarray(labels))
    return PackedData({"x": PackedInput(add_array(cache, values), None)}, len(values), labels, False, **fields)


def reference(cache, samples, arrays, ranked=()):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return Reference(cache.add_bytes(content.getvalue()), samples, list(ranked))


def scored(cache, values, labels=None, *, batch=8, model=None, expected=None, precision="fp32", **fields):
    """Unless a model is given, the inputs come out as they went in."""
    lanes = lanes_for([Tensor("x", "float32", [1, *values.shape[1:]])], batch, model or (lambda x: {"y": x}), count=2)
    if isinstance(expected, np.ndarray):
        expected = reference(cache, len(expected), {"y": expected})
    return score(lanes, cache, packed(cache, values, labels, **fields), expected, precision)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return Cache(tmp_path_factory.mktemp("cache"))


def test_the_short_last_batch_counts_and_its_padding_does_not(cache):
    values = logits(10_000)
    labels = values.argmax(axis=1)
    labels[-1000:] = values[-1000:].argsort(axis=1)[:, -5]
    labels[-100:] = values[-100:].argsort(axis=1)[:, -6]
    assert scored(cache, values, labels, batch=2048).accuracy[:3] == (0.9, 0.99, 10_000)


@given(samples=st.integers(1, 40), batch=st.integers(1, 50), classes=st.integers(6, 12))
def test_top_1_and_top_5_at_any_batch_with_ties(cache, samples, batch, classes):
    values = logits(samples, classes).round()
    labels = np.arange(samples) % classes
    hits = np.argsort(-values, axis=1, kind="stable") == labels[:, None]
    expected = (hits[:, 0].mean(), hits[:, :5].any(axis=1).mean(), samples)
    assert scored(cache, values, labels, batch=batch).accuracy[:3] == expected


def test_a_lane_is_left_alone_while_it_computes(cache):
    class LateLane(Lane):
        def __init__(self):
            self.inputs, self.result = {"x": np.empty((4, 10), np.float32)}, np.empty((4, 10), np.float32)

        def submit(self):
            self.result[:] = np.nan

        def wait(self):
            self.result[:] = self.inputs["x"]

        def outputs(self):
            return {"y": self.result}

    values = logits(30)
    result = score([LateLane(), LateLane()], cache, packed(cache, values, values.argmax(axis=1)), None, "fp32")
    assert result.accuracy.top1 == 1


def test_five_classes_have_no_top_5(cache):
    assert scored(cache, np.eye(5, dtype=np.float32), [0, 1, 2, 3, 0]).accuracy[:2] == (0.8, None)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: {"y": x[:, :, None, None]},
        lambda x: {"features": -x, "logits": x},
        lambda x: {"class": x.argmax(axis=1)},
        lambda x: {"y": x.astype(np.float16), "map": np.zeros((len(x), 3, 3))},
    ],
)
def test_the_class_output_is_found(cache, model):
    assert scored(cache, np.eye(10, dtype=np.float32), range(10), model=model).accuracy.top1 == 1


def test_the_best_few_scores_are_not_taken_for_classes(cache):
    model = lambda x: {"scores": -np.sort(-x)[:, :3], "indices": np.argsort(-x)[:, :3]}  # noqa: E731
    result = scored(cache, np.eye(3, 10, dtype=np.float32), range(3), model=model)
    assert result.accuracy is None and "only the best few" in result.missing["accuracy"]


def test_a_squeezed_output_is_scored_at_batch_1(cache):
    result = scored(cache, np.eye(10, dtype=np.float32), range(10), batch=1, model=lambda x: {"y": x.squeeze()})
    assert result.accuracy.top1 == 1


def test_an_unclear_class_output_must_be_named(cache):
    values, model = np.eye(10, dtype=np.float32), lambda x: {"a": -x, "b": x}
    result = scored(cache, values, range(10), model=model)
    assert result.accuracy is None and "name one with --class-output" in result.missing["accuracy"]
    assert scored(cache, values, range(10), model=model, class_output="b").accuracy.top1 == 1


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize(
    "head",
    [
        lambda x: x,
        lambda x: 1 / (1 + np.exp(-x)),
        lambda x: (1 / (1 + np.exp(-x))).squeeze(),
        lambda x: x[:, 0] > 0,
    ],
)
def test_one_score_classifies_two_classes(cache, head, batch):
    values = np.float32([0.3] * 8 + [-4, 3, -0.2, 5, -1, 0])[:, None]  # the first batch could pass for probabilities
    labels = [1] * 8 + [0, 1, 0, 0, 1, 0]
    theirs = np.where(values == np.float32(-0.2), np.float32(0.001), values)
    expected = reference(cache, 14, {f"y/{index}": head(row[None]) for index, row in enumerate(theirs)})
    model = lambda x: {"y": np.asarray(head(x))}  # noqa: E731
    result = scored(cache, values, labels, batch=batch, model=model, expected=expected, precision="int8", binary=True)
    assert result.accuracy[:3] == (12 / 14, None, 14)
    assert result.drift.top1_agreement == 13 / 14


@pytest.mark.parametrize(("low", "said"), [(0.1, "never changes its sign"), (-0.1, "parts the classes at 0.5")])
def test_a_distance_or_a_regression_is_not_taken_for_a_logit(cache, low, said):
    values = np.float32([low, *[0.2] * 9, *[1.3] * 10])[:, None]
    result = scored(cache, values, [0] * 10 + [1] * 10, binary=True)
    assert result.accuracy is None and said in result.missing["accuracy"]


def test_features_beside_one_score_are_not_taken_for_classes(cache):
    def run(name):
        return scored(cache, logits(20), logits(20)[:, 0] > 0, model=lambda x: {name: x[:, :1], "z": x}, binary=True)

    assert run("logit").accuracy.top1 == 1
    assert "name one with --class-output" in run("y").missing["accuracy"]


def test_a_name_does_not_choose_between_two_heads(cache):
    values = np.eye(10, dtype=np.float32)
    result = scored(cache, values, range(10), model=lambda x: {"kind_probs": x, "colour_logits": np.tile(-x, 2)})
    assert "name one with --class-output" in result.missing["accuracy"]
    assert scored(cache, values, range(10), model=lambda x: {"probs": softmax(x), "logits": x}).accuracy.top1 == 1


def test_labels_counted_from_one_fail(cache):
    with pytest.raises(AgentError, match="Number the labels from 0"):
        scored(cache, logits(10), range(1, 11))


def test_accuracy_at_chance_is_flagged(cache):
    assert codes(scored(cache, logits(1000), np.arange(1000) % 10).notices) == ["chance-accuracy"]


def test_drift_needs_no_labels(cache):
    values = logits(100)
    expected = values[:21] + np.float32(0.02) * np.random.RandomState(2).normal(size=(21, 10)).astype(np.float32)
    result = scored(cache, values, expected=expected, precision="fp16", named_classes=True)
    error = values[:21] - expected
    assert result.drift.relative_error == pytest.approx(np.linalg.norm(error) / np.linalg.norm(expected))
    assert result.drift.max_abs_error == pytest.approx(np.abs(error).max())
    assert result.drift.top1_agreement == (values[:21].argmax(axis=1) == expected.argmax(axis=1)).mean()
    assert (result.drift.samples, result.accuracy, result.missing) == (21, None, {"accuracy": "the data has no labels"})


@pytest.mark.parametrize(
    ("name", "probabilities", "agreement"), [("y", False, None), ("y", True, 1), ("logits", False, 1)]
)
def test_only_a_classifier_has_agreement(cache, name, probabilities, agreement):
    values = softmax(logits(20)) if probabilities else logits(20)
    result = scored(cache, values, model=lambda x: {name: x}, expected=reference(cache, 20, {name: values}))
    assert result.drift.top1_agreement == agreement


def test_an_embedding_of_labelled_data_has_drift_alone(cache):
    values, model = np.eye(10, dtype=np.float32), lambda x: {"embedding": x}
    result = scored(cache, values, range(10), model=model, expected=reference(cache, 10, {"embedding": values}))
    assert (result.accuracy, result.drift) == (None, (0, 0, None, 10)) and "an embedding" in result.missing["accuracy"]
    assert scored(cache, values, range(10), model=model, class_output="embedding").accuracy.top1 == 1


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_one_value_that_is_not_finite_fails_the_case(cache, value, word):
    values = logits(21)
    values[-1, 3] = value
    with pytest.raises(AgentError, match=f"'y' holds {word} in fp16"):
        scored(cache, values, precision="fp16")


@pytest.mark.parametrize(
    ("theirs", "ours"), [(-np.inf, -np.inf), (-1e9, -1e9), (-1e9, -65504), (-3.4e38, -np.inf), (-1e4, -9984)]
)
def test_masked_values_neither_fail_a_case_nor_hide_its_drift(cache, theirs, ours):
    expected, values = logits(30), logits(30) * np.float32(1.05)
    expected[:, 7:], values[:, 7:] = theirs, ours
    result = scored(cache, values, values.argmax(axis=1), expected=expected[:20], precision="fp16")
    assert result.accuracy[:3] == (1, 1, 30)
    assert result.drift.relative_error == pytest.approx(0.05, rel=1e-4) and result.drift.max_abs_error < 1


@pytest.mark.parametrize(("place", "value"), [(0, -np.inf), (9, 1.0)])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_mask_in_another_place_fails(cache, place, value, precision):
    expected = logits(20)
    expected[:, 9] = -np.inf
    values = expected.copy()
    values[11, place] = value
    with pytest.raises(AgentError, match="infinity or NaN in different places"):
        scored(cache, values, expected=expected, precision=precision)


def test_rounding_may_decide_whether_a_probability_underflows(cache):
    values, expected = np.float32([[0, -np.inf], [0, -102]]), np.float32([[0, -103], [0, -np.inf]])
    assert scored(cache, values, expected=expected, precision="int8").drift.max_abs_error == 0


def test_large_negative_values_are_not_masks(cache):
    expected = logits(20) * np.float32(1e5)
    values = np.where(expected < -2e4, expected * np.float32(1.005), expected)
    assert scored(cache, values, expected=expected).drift.relative_error > 0.003
    with pytest.raises(AgentError, match="holds infinity in fp16"):
        scored(cache, np.where(expected < -65504, -np.inf, expected), expected=expected, precision="fp16")


def test_a_normalisation_that_overflows_to_zeros_in_fp16_fails(cache):
    def normalised(x):
        with np.errstate(over="ignore"):
            return x / np.sqrt(np.square(x).mean(axis=1, keepdims=True))

    values = 1000 + 10 * logits(16)
    with pytest.raises(AgentError, match=r"100.0% away from the fp32 reference.*overflows fp16"):
        model = lambda x: {"y": normalised(x.astype(np.float16))}  # noqa: E731
        scored(cache, values, model=model, expected=normalised(values), precision="fp16")


def test_a_large_offset_does_not_hide_a_lost_signal(cache):
    with pytest.raises(AgentError, match="as much as its values vary"):
        scored(cache, np.full((20, 10), 20, np.float32), expected=20 + logits(20), precision="int8")


def test_outputs_whose_length_depends_on_the_data_are_compared_whole(cache):
    values = np.float32([[1] * count + [0] * (100 - count) for count in (0, 3, 100)])
    expected = reference(cache, 3, {f"y/{index}": np.argwhere(row).T for index, row in enumerate(values)})
    result = scored(cache, values, batch=1, model=lambda x: {"y": np.argwhere(x[0]).T}, expected=expected)
    assert result.drift == (0, 0, None, 3)


@pytest.mark.parametrize("ragged", [False, True])
def test_an_output_that_loses_its_items_fails(cache, ragged):
    values = logits(20)
    expected = reference(cache, 20, {f"y/{index}": row for index, row in enumerate(values)}) if ragged else values
    with pytest.raises(AgentError, match="output check failed"):
        scored(cache, values, batch=1, model=lambda x: {"y": x[0, :0]}, expected=expected)


def test_a_mask_drifts_by_the_share_that_changed(cache):
    expected = np.tile(np.eye(10, dtype=np.int64), (4, 1, 1))
    mask = expected.astype(np.float32)
    mask[:, 0, 1] = 20
    result = scored(cache, mask, model=lambda x: {"y": x.astype(np.int32)}, expected=expected, precision="fp16")
    assert result.drift.relative_error == 0.01


@pytest.mark.parametrize("arrange", [np.squeeze, np.transpose])
def test_an_output_without_the_batch_first_has_drift_at_any_batch(cache, arrange):
    values = logits(11)
    expected = reference(cache, 11, {f"y/{index}": arrange(row[None]) for index, row in enumerate(values)})
    result = scored(cache, values * np.float32(1.005), model=lambda x: {"y": arrange(x)}, expected=expected)
    assert result.drift.relative_error == pytest.approx(0.005, rel=1e-3)


def test_a_recurrent_state_has_drift_at_any_batch(cache):
    values = logits(11)
    result = scored(cache, values * np.float32(1.005), model=lambda x: {"y": x[None]}, expected=values[:, None])
    assert result.drift.relative_error == pytest.approx(0.005, rel=1e-3)


def test_the_order_of_ranked_outputs_is_free(cache):
    values = logits(10)
    assert scored(cache, values, expected=reference(cache, 10, {"y": values[:, ::-1]}, ["y"])).drift.relative_error == 0


def test_predictions_are_probabilities_best_first(cache):
    shares = np.float32([[0.1, 0.7, 0.2]])
    for values in (shares, np.log(shares) + 3):
        best = scored(cache, values, predictions=2).predictions
        assert [each.label for each in best] == [1, 2]
        assert [each.score for each in best] == pytest.approx([0.7, 0.2], abs=1e-6)
