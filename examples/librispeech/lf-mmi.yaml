# The LSTM of hybrid.yaml at a third of the frame rate, trained from scratch by lattice-free MMI.
# It takes the same settings as gmm.yaml.
extends: gmm.yaml
stages:
  - name: lf-mmi
    align_with: gmm
    features_from: gmm
    model:
      - {use: subsample, factor: 3}
      - {use: lstm, size: 160, layers: 3, residual: true, dropout: 0.2}
    loss: lf-mmi
    optimizer: {use: adamw, lr: 0.005, warmup: 0.03, weight_decay: 0.08}
    augment: [speed, {use: skew, strength: 0.2}, specaugment]
    training: {epochs: 8, chunk_frames: 240, batch_frames: 7680, average: 1}
