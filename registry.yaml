# The catalogue of plugins. `source` is what pip installs, relative to a clone of the repository.
plugins:
  attention:
    summary: Attention encoder-decoders
    source: ./plugins/attention
    provides:
      loss: [attention]
  augmentation:
    summary: Speed, volume, noise and SpecAugment
    source: ./plugins/augmentation
    provides:
      augmentation: [noise, skew, specaugment, speed, volume]
  beam:
    summary: Beam search over labels
    source: ./plugins/beam
    provides:
      decoder: [beam]
  cnn:
    summary: Convolutions over time, or time and frequency
    source: ./plugins/cnn
    provides:
      model: [cnn]
  conformer:
    summary: Conformer layers
    source: ./plugins/conformer
    provides:
      model: [conformer]
  corpora:
    summary: Corpus layouts
    source: ./plugins/corpora
    provides:
      layout: [common-voice, folder, jsonl, kaldi, librispeech, queue, sphinx, table]
  ctc:
    summary: CTC, Gram-CTC and greedy decoding
    source: ./plugins/ctc
    provides:
      loss: [ctc, gram-ctc]
      decoder: [greedy]
  cuda-viterbi:
    summary: Batched beam search on an NVIDIA GPU
    source: ./plugins/cuda-viterbi
    provides:
      decoder: [cuda-viterbi]
  distributed:
    summary: Training in several processes, on one machine or many
    source: ./plugins/distributed
    provides:
      parallelizer: [averaging, ddp]
  dnn:
    summary: Fully connected layers
    source: ./plugins/dnn
    provides:
      model: [dnn]
  features:
    summary: MFCC and log-mel features
    source: ./plugins/features
    provides:
      frontend: [fbank, mfcc]
  feedback-alignment:
    summary: Random and discrete feedback in place of backpropagation
    source: ./plugins/feedback-alignment
    provides:
      optimizer: [feedback-alignment]
  formats:
    summary: Ways to write transcripts
    source: ./plugins/formats
    provides:
      format: [ctm, elan, jsonl, segments, slf, srt, text, textgrid, vtt]
  gmm:
    summary: GMM-HMM models, from flat start to speaker-adaptive training
    source: ./plugins/gmm
    provides:
      model: [gmm]
      loss: [likelihood]
      optimizer: [em]
  huggingface:
    summary: Pretrained CTC models and encoders
    source: ./plugins/huggingface
    provides:
      frontend: [huggingface]
      source: [hf]
  hybrid:
    summary: Hybrid HMM training of networks
    source: ./plugins/hybrid
    provides:
      loss: [cross-entropy]
  lstm:
    summary: Recurrent layers
    source: ./plugins/lstm
    provides:
      model: [lstm]
  media:
    summary: M4A, MP4 and WebM audio
    source: ./plugins/media
    provides:
      container: [media]
  muon:
    summary: Orthogonalised momentum, for fewer steps
    source: ./plugins/muon
    provides:
      optimizer: [muon]
  natural-gradient:
    summary: Online natural-gradient SGD
    source: ./plugins/natural-gradient
    provides:
      optimizer: [natural-gradient]
  optimizers:
    summary: Gradient descent
    source: ./plugins/optimizers
    provides:
      optimizer: [adadelta, adagrad, adamw, sgd]
  scrf:
    summary: Segmental and linear-chain CRFs
    source: ./plugins/scrf
    provides:
      loss: [crf, scrf]
  sequence:
    summary: Lattice-free MMI and minimum Bayes risk
    source: ./plugins/sequence
    provides:
      loss: [lf-mmi, mbr, smbr]
  subsampling:
    summary: Lower frame rates, and multiframe prediction
    source: ./plugins/subsampling
    provides:
      model: [multiframe, subsample]
  threads:
    summary: Training on all the cores of one machine
    source: ./plugins/threads
    provides:
      parallelizer: [threads]
  transducer:
    summary: The RNN transducer
    source: ./plugins/transducer
    provides:
      loss: [transducer]
  viterbi:
    summary: Beam search over a graph
    source: ./plugins/viterbi
    provides:
      decoder: [viterbi]
