# ctc.yaml, trained further for the expected word errors of its n-best lists.
# senone train examples/an4/mbr.yaml --set data.root=CORPORA/an4
extends: ctc.yaml
stages:
  - name: mbr
    init_from: ctc
    loss: [mbr, {use: ctc, weight: 0.05}]
    optimizer: {use: adamw, lr: 0.0005}
    augment: [speed, specaugment]
    training: {epochs: 4}
