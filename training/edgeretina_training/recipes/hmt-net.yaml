# HMT-Net at its published size, about 570 million weights. docs/conjunctiva.md explains the columns.
task: conjunctiva
steps: 200
batch_size: 16
learning_rate: 0.003
weight_decay: 0.0001
optimiser: sgd
validations: 1  # each one saves 9 GB
settings:
  backbone: resnet50.a1_in1k
  size_px: 224
  fusion_widths: [4096, 2048]
earlier_stages:
  - {steps: 100, learning_rate: 0.01, settings: {stage: 1}}
