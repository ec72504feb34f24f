# The usual hybrid, which reaches a given accuracy soonest. It takes the same settings as gmm.yaml.
extends: gmm.yaml
stages:
  - name: quick
    align_with: gmm
    features_from: gmm
    training: {epochs: 3, chunk_frames: 180, batch_frames: 2880, average: 1}
