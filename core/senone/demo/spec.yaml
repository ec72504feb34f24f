data:
  root: corpus
  train: train.tsv
  test: test.tsv
language:
  lexicon: lexicon.txt
model: gmm
