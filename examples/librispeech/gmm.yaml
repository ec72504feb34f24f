# A speaker-adapted GMM-HMM on five hours of LibriSpeech, with a vocabulary of 42,000 words.
# senone train examples/librispeech/gmm.yaml --set data.root=CORPORA/librispeech \
#     --set language.lexicon=lexicon.txt --set language.lm=books-3gram.arpa.gz
data:
  root: ../../corpora/librispeech
  train: train-clean-5
  dev: tune
  test: eval
language:
  lexicon: lexicon.txt
  lm: books-3gram.arpa.gz
stages:
  - name: gmm
    model: gmm
decoder: {use: viterbi, beam: 15, max_active: 3000, mbr: true}
