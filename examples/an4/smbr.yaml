# hybrid-lstm.yaml, trained further for its expected frame accuracy.
# senone train examples/an4/smbr.yaml --set data.root=CORPORA/an4
extends: hybrid-lstm.yaml
stages:
  - name: smbr
    init_from: hybrid
    loss: smbr
    optimizer: {use: adamw, lr: 0.0005}
    augment: [speed, specaugment]
    training: {epochs: 4}
