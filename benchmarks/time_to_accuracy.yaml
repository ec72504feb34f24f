# The ways of training that time_to_accuracy.py compares, besides the stage of quick.yaml.
stages:
  - &baseline
    name: sgd-medium
    align_with: gmm
    features_from: gmm
    model: [{use: dnn, window: 11, size: 480, layers: 4}]
    optimizer: {use: sgd, lr: 0.1}
    training: {epochs: 3, chunk_frames: 100, batch_frames: 1000, average: 1}
  - {<<: *baseline, name: sgd-high, optimizer: {use: sgd, lr: 0.3}}
  - {<<: *baseline, name: sgd-low, optimizer: {use: sgd, lr: 0.03}}
  - <<: *baseline
    name: subsampled
    model:
      - {use: subsample, factor: 3}
      - {use: dnn, window: 5, size: 512, layers: 4, bottleneck: 256}
    optimizer: adamw
    training: {epochs: 2, chunk_frames: 120, batch_frames: 1920, average: 1}
  - &multiframe
    <<: *baseline
    name: multiframe
    model:
      - {use: subsample, factor: 3}
      - {use: dnn, window: 5, size: 576, layers: 4}
      - {use: multiframe, frames: 3, size: 128}
    optimizer: adamw
    training: {epochs: 1, chunk_frames: 120, batch_frames: 1920, average: 1}
  - &natural
    <<: *multiframe
    name: natural-1
    loss: {use: cross-entropy, one_in: 3}
    optimizer: natural-gradient
    training: {epochs: 3, chunk_frames: 120, batch_frames: 1200, average: 1}
  - <<: *natural
    name: natural-8
    parallelizer: {use: averaging, workers: 8, frames: 6000, momentum: 0.7}
