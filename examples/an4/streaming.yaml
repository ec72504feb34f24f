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
      - {use: subsample, factor: 3}
      - {use: dnn, window: 7, size: 192, layers: 1}  # It looks 110 ms ahead.
      - {use: lstm, size: 160, layers: 1, directions: 1, dropout: 0.25}
    loss: cross-entropy
    optimizer: {use: muon, lr: 0.005}
    augment: [speed, specaugment]
    training: {epochs: 15, batch_frames: 4000}
