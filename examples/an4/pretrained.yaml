# CTC on a pretrained wav2vec 2.0 encoder, whose top layer is fine-tuned. It needs transformers.
# senone train examples/an4/pretrained.yaml --set data.root=CORPORA/an4
data:
  root: ../../corpora/an4  # Where `senone corpus download an4` puts it.
  train: etc/an4_train.fileids
  test: etc/an4_test.fileids
language:
  lexicon: etc/an4.dic
  lm: etc/an4.lm
  vocabulary: closed
stages:
  - name: ctc
    frontend: {use: huggingface, model: facebook/wav2vec2-base-960h, layers: 8, tuned: 1}
    model: {use: lstm, size: 128, layers: 1, dropout: 0.2}
    loss: {use: ctc, units: characters}
    training: {epochs: 4, average: 2}
