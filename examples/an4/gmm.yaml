# senone train examples/an4/gmm.yaml --set data.root=CORPORA/an4 -o runs/an4
data:
  root: ../../corpora/an4  # Where `senone corpus download an4` puts it.
  train: etc/an4_train.fileids
  test: etc/an4_test.fileids
language:
  lexicon: etc/an4.dic
  lm: etc/an4.lm
frontend: mfcc
model: {use: gmm, context: triphone, adapt: speaker}
decoder: viterbi
