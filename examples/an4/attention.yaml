# The encoder of ctc.yaml, with a decoder that has location-aware attention.
# senone train examples/an4/attention.yaml --set data.root=CORPORA/an4
data:
  root: ../../corpora/an4  # Where `senone corpus download an4` puts it.
  train: etc/an4_train.fileids
  test: etc/an4_test.fileids
language:
  lexicon: etc/an4.dic
  lm: etc/an4.lm
  vocabulary: closed
stages:
  - name: attention
    frontend: {use: fbank, bins: 40}
    model:
      - {use: cnn, over: time-frequency, channels: 32, stride: 3, norm: batch}
      - {use: cnn, channels: 160, dilation: [1, 1, 2, 2, 3], norm: batch}
    loss: {use: attention, units: characters}
    optimizer: {use: adamw, lr: 0.008}
    augment: [speed, specaugment]
    training: {epochs: 40}
