import copy

import numpy as np
import pytest
import torch
from torch import nn

from networks import SIZE, network, packed, task, utterances
from senone import SenoneError
from senone.context import splice
from senone.neural import encoder as encoder_module
from senone.neural import schedule
from senone.neural.layers import BatchNorm, Dropout, Padding
from senone_conformer.block import rotate

DNN = {"use": "dnn", "size": 8, "layers": 2, "dropout": 0}
CNN = {"use": "cnn", "channels": 6, "layers": 2, "dropout": 0}
LSTM = {"use": "lstm", "size": 5, "dropout": 0}
STACKS = {
    "dnn": [DNN | {"bottleneck": 3}],
    "maxout with batch norm": [DNN | {"activation": "maxout", "norm": "batch"}],
    "sigmoid": [DNN | {"activation": "sigmoid", "norm": "none", "window": 3}],
    "tdnn": [CNN | {"dilation": [1, 3], "activation": "tanh"}],
    "strided tdnn": [CNN | {"stride": 3, "norm": "batch", "kernel": 5}],
    "2-d": [CNN | {"over": "time-frequency", "pool": 3, "norm": "batch", "stride": 2}],
    "2-d maxout": [CNN | {"over": "time-frequency", "pool": 1, "activation": "maxout"}],
    "lstm": [LSTM],
    "forward gru": [LSTM | {"cell": "gru", "directions": 1}],
    "rnn": [LSTM | {"cell": "rnn"}],
    "conformer": [{"use": "conformer", "size": 8, "heads": 2, "layers": 2, "dropout": 0}],
    "pyramid": [LSTM, {"use": "subsample", "factor": 2}, LSTM, {"use": "subsample", "factor": 2}],
    "added": [{"use": "subsample", "method": "add", "factor": 5}, CNN],
    "skipped": [CNN, {"use": "subsample", "method": "skip"}, DNN],
    "multiframe": [{"use": "subsample"}, DNN, {"use": "multiframe", "size": 4}, CNN],
}
every_stack = pytest.mark.parametrize("blocks", STACKS.values(), ids=STACKS)


def as_batch(frames):
    return torch.from_numpy(frames)[None]


@every_stack
def test_result_does_not_depend_on_the_batch(blocks):
    model, given = network(*blocks), utterances(37, 1, 2, 12, 25)
    frames, padding = model.encoder(*packed(given))
    for row, length, features in zip(frames, padding.lengths, given, strict=True):
        assert length == np.ceil(len(features) * model.frame_rate / 100 - 1e-9)
        torch.testing.assert_close(row[:length], model.encoder.encode(features), atol=2e-5, rtol=0)


@every_stack
def test_more_padding_changes_neither_gradients_nor_running_statistics(blocks, monkeypatch):
    results, first = [], network(*blocks).encoder.train()
    for step in (1, 50):
        monkeypatch.setattr(encoder_module, "SHAPE_STEP", step)
        encoder = copy.deepcopy(first)
        frames, padding = encoder(*packed(utterances(19, 4, 11)))
        padding.real(frames).sin().mean().backward()
        results.append([*(weight.grad for weight in encoder.parameters()), *encoder.buffers()])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@every_stack
def test_no_frame_depends_on_one_past_the_declared_lookahead(blocks):
    encoder, (features,) = network(*blocks).encoder, utterances(120)
    changed = features.copy()
    changed[100:] += 1
    differs = (encoder.encode(features) != encoder.encode(changed)).any(dim=1)
    first = int(differs.nonzero()[0]) * encoder.strides[-1]
    assert first < 90 if encoder.lookahead is None else first + encoder.lookahead >= 100


@every_stack
def test_a_network_is_restored_from_its_arrays_alone(blocks):
    model, (features,) = network(*blocks, seed=5, sample=utterances(50)), utterances(20)
    fresh = type(model)(model.blocks)
    fresh.restore(model.state(), 1)
    assert np.array_equal(fresh.features(features, None), model.features(features, None))
    assert fresh.features(features[:0], None).shape == (0, model.feature_format[0])


@every_stack
def test_mixed_precision_is_near_full_precision(blocks):
    model, given = network(*blocks), packed(utterances(30, 20))
    outputs = []
    for model.mixed in (False, True):
        with model.computing(seed=1):
            frames, padding = model.encoder(*given)
        padding.real(frames).float().square().mean().backward()
        outputs.append(padding.real(frames).float())
    assert (outputs[0] - outputs[1]).abs().mean() < 0.05


def test_the_window_is_the_frontends_splicing():
    (features,) = utterances(9)
    assert np.array_equal(network(DNN).encoder.encode(features, 1), splice(features, 5))


def test_a_time_delay_layer_is_a_dilated_convolution():
    layer = network(CNN | {"dilation": 2, "stride": 3}).encoder.stack[0]
    frames, weight = as_batch(*utterances(20)), layer.filters.weight.view(6, 3, SIZE)
    expected = nn.functional.conv1d(frames.mT, weight.mT, layer.filters.bias, 3, 2, 2).mT
    torch.testing.assert_close(layer.sums(frames), expected)


def test_a_residual_link_adds_the_input_where_the_shapes_agree():
    linked, plain = (network(CNN | {"residual": on}).encoder for on in (True, False))
    (features,) = utterances(15)
    expected = plain.encode(features) + plain.encode(features, 1)
    torch.testing.assert_close(linked.encode(features), expected)


@pytest.mark.parametrize(("cell", "peer"), [("lstm", nn.LSTM), ("gru", nn.GRU), ("rnn", nn.RNN)])
def test_both_directions_match_torchs_on_packed_sequences(cell, peer):
    encoder, given = network(LSTM | {"cell": cell, "layers": 1}).encoder, utterances(9, 4)
    (layer,), both = encoder.stack, peer(SIZE, 5, bidirectional=True)
    backward = {f"{name}_reverse": weight for name, weight in layer.cells[1].state_dict().items()}
    both.load_state_dict(layer.cells[0].state_dict() | backward)
    outputs = both(nn.utils.rnn.pack_sequence([*map(torch.from_numpy, given)]))[0]
    frames, padding = encoder(*packed(given))
    expected = layer.norm(torch.cat(nn.utils.rnn.unpack_sequence(outputs)))
    torch.testing.assert_close(padding.real(frames), expected, atol=1e-5, rtol=0)


def test_batch_norm_takes_the_statistics_of_real_frames():
    frames, padding = torch.arange(24.0).view(2, 4, 3), Padding(torch.tensor([4, 1]), 4)
    expected = nn.BatchNorm1d(3)(torch.cat([frames[0], frames[1, :1]]))
    torch.testing.assert_close(padding.real(BatchNorm(3).padded(frames, padding)), expected)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(301, 333))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(0.3).eval()(torch.ones(9)).tolist() == [1] * 9


@pytest.mark.parametrize(
    ("method", "expected"),
    [("skip", [[1], [4]]), ("add", [[3], [11]]), ("stack", [[0, 1, 2], [3, 4, 4]])],
)
def test_subsampling_merges_frames(method, expected):
    ramp = np.repeat(np.arange(5, dtype=np.float32)[:, None], SIZE, axis=1)
    encoder = network({"use": "subsample", "method": method}).encoder
    assert encoder.encode(ramp)[:, ::SIZE].tolist() == expected


def test_attention_depends_on_distance_and_not_on_position():
    pair = torch.randn(2, 8, generator=torch.Generator().manual_seed(0))
    near, moved, far = (
        torch.dot(*rotate(pair, torch.tensor(at))).item() for at in ([0, 3], [70, 73], [0, 9])
    )
    assert near == pytest.approx(moved, abs=1e-4)
    assert near != pytest.approx(far, abs=1e-2)


def test_later_stages_take_the_bottleneck_at_its_own_rate():
    model = network(
        {"use": "subsample", "factor": 2}, DNN | {"bottleneck": 3}, {"use": "subsample"}, DNN
    )
    assert model.feature_format == (3, 50)
    assert model.features(*utterances(9), None).shape == (5, 3)


@pytest.mark.parametrize(("length", "frames"), [(270, 2000), (1200, 6000)])
def test_long_utterances_get_larger_batches(length, frames):
    (phase,) = schedule.plan(task(sample=utterances(length, length)), [])
    assert {epoch.batch_frames for epoch in phase.epochs} == {frames}


def test_too_large_a_network_is_refused(monkeypatch):
    monkeypatch.setattr(encoder_module, "MOST_PARAMETERS", 500)
    with pytest.raises(SenoneError, match="at most 500 parameters"):
        network(DNN)
