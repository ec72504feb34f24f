# hybrid-dnn.yaml by natural gradient, in two workers that average their weights.
# senone train examples/an4/averaging.yaml --set data.root=CORPORA/an4
extends: hybrid-dnn.yaml
stages:
  - name: hybrid
    optimizer: natural-gradient
    parallelizer: {use: averaging, workers: 2}
