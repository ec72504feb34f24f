# A DNN on a GMM's alignments and its speaker-adapted features.
# senone train examples/an4/hybrid-dnn.yaml --set data.root=CORPORA/an4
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
      - {use: dnn, window: 11, size: 512, layers: 3, dropout: 0.3}
    loss: cross-entropy
    augment: [speed, specaugment]
    training: {epochs: 12}
