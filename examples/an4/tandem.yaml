# A GMM on the bottleneck features of a network, which itself takes speaker-adapted features.
# senone train examples/an4/tandem.yaml --set data.root=CORPORA/an4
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
  - name: bottleneck
    align_with: gmm
    features_from: gmm
    model:
      - {use: dnn, size: 256, layers: 3, bottleneck: 40}
      - {use: dnn, window: 1, size: 256, layers: 1}
    loss: cross-entropy
    augment: [speed, specaugment]
    training: {epochs: 12}
  - name: tandem
    align_with: gmm
    features_from: bottleneck
    model: {use: gmm, adapt: none}
