# A hybrid that hears speech as it arrives: a running mean, and an LSTM that runs forwards only.
# senone train examples/an4/streaming.yaml --set data.root=CORPORA/an4
data:
  root: ../../corpora/an4  # Where `senone corpus download an4` puts it.
  train: etc/an4_train.fileids
  test: etc/an4_test.fileids
language:
  lexicon: etc/an4.dic
  lm: etc/an4.lm
stages:
  - name: gmm
    model: gmm
  - name: streaming
    align_with: gmm
    frontend: {use: fbank, bins: 40, normalize: running}
    model:
      - {use: cnn, over: time-frequency, channels: 24, stride: 3, norm: batch}
      - {use: cnn, channels: 128, dilation: [1, 1, 1], norm: batch}  # These look 130 ms ahead.
      - {use: lstm, size: 128, layers: 1, directions: 1, residual: true}
    loss: cross-entropy
    optimizer: {use: adamw, lr: 0.008}
    augment: [speed, {use: noise, snr_db: [15, 40]}, specaugment]  # A microphone hears the room.
    training: {epochs: 14}
