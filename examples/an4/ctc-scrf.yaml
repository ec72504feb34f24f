# scrf.yaml with a CTC head beside it, in training and in the search.
# senone train examples/an4/ctc-scrf.yaml --set data.root=CORPORA/an4
data:
  root: ../../corpora/an4  # Where `senone corpus download an4` puts it.
  train: etc/an4_train.fileids
  test: etc/an4_test.fileids
language:
  lexicon: etc/an4.dic
  lm: etc/an4.lm
  vocabulary: closed
stages:
  - name: ctc-scrf
    frontend: {use: fbank, bins: 40}
    model:
      - {use: cnn, over: time-frequency, channels: 32, stride: 3, norm: batch}
      - {use: cnn, channels: 160, dilation: [1, 1, 2, 2, 3], norm: batch}
    loss:
      - {use: scrf, weight: 0.5}
      - {use: ctc, weight: 0.5}
    optimizer: {use: adamw, lr: 0.008}
    augment: [speed, specaugment]
    training: {epochs: 40}
decoder: beam
