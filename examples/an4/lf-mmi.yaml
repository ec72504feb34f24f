# The network of hybrid-lstm.yaml, trained from scratch by lattice-free MMI.
# senone train examples/an4/lf-mmi.yaml --set data.root=CORPORA/an4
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
  - name: lf-mmi
    align_with: gmm
    features_from: gmm
    model:
      - {use: subsample, factor: 3}
      - {use: lstm, size: 96, layers: 2, dropout: 0.25}
    loss: {use: lf-mmi, context: both}
    optimizer: {use: adamw, lr: 0.008}
    augment: [speed, specaugment]
    training: {epochs: 22}
