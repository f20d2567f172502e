# HMT-Net at phone size. docs/conjunctiva.md explains the columns.
task: conjunctiva
steps: 150
batch_size: 16
learning_rate: 0.0005
validations: 2
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  size_px: 112
  fusion_widths: [32, 16]
earlier_stages:
  - {steps: 60, learning_rate: 0.001, validations: 1, settings: {stage: 1}}
