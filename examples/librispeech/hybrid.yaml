# A bidirectional LSTM on the GMM's alignments and speaker-adapted features, decoded jointly with it.
# It takes the same settings as gmm.yaml. Its training has a time budget, set for two cores.
extends: gmm.yaml
stages:
  - name: hybrid
    align_with: gmm
    features_from: gmm
    model:
      - {use: subsample, factor: 3}
      - {use: lstm, size: 160, layers: 3, residual: true, dropout: 0.2}
      - {use: multiframe, frames: 3, size: 112}
    loss: {use: cross-entropy, prior_scale: 0.85}
    optimizer: {use: adamw, lr: 0.005, warmup: 0.03, weight_decay: 0.08}
    augment: [speed, specaugment]
    training: {minutes: 48, chunk_frames: 240, batch_frames: 7680, average: 1}
decoder: {joint_weight: 0.4}
