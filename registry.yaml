# The catalogue of plugins. `source` is what pip installs, relative to a clone of the repository.
plugins:
  corpora:
    summary: Corpus layouts
    source: ./plugins/corpora
    provides:
      layout: [common-voice, folder, jsonl, kaldi, librispeech, sphinx, table]
  features:
    summary: MFCC and log-mel features
    source: ./plugins/features
    provides:
      frontend: [fbank, mfcc]
  formats:
    summary: Ways to write transcripts
    source: ./plugins/formats
    provides:
      format: [jsonl, text]
  gmm:
    summary: GMM-HMM models, from flat start to speaker-adaptive training
    source: ./plugins/gmm
    provides:
      model: [gmm]
      loss: [likelihood]
      optimizer: [em]
  media:
    summary: M4A, MP4 and WebM audio
    source: ./plugins/media
    provides:
      container: [media]
  threads:
    summary: Training on all the cores of one machine
    source: ./plugins/threads
    provides:
      parallelizer: [threads]
  viterbi:
    summary: Beam search over a graph
    source: ./plugins/viterbi
    provides:
      decoder: [viterbi]
