# hybrid-dnn.yaml at a third of the frame rate.
# senone train examples/an4/subsampled.yaml --set data.root=CORPORA/an4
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
  - name: hybrid
    align_with: gmm
    features_from: gmm
    model:
      - {use: subsample, factor: 3, method: stack}
      - {use: dnn, window: 3, size: 512, layers: 3, dropout: 0.3}  # It sees 9 of the frames.
    loss: cross-entropy
    augment: [speed, specaugment]
    training: {epochs: 12}
