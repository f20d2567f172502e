# HMT-Net at phone size. docs/conjunctiva.md explains the columns.
task: conjunctiva
steps: 400
batch_size: 16
learning_rate: 0.002
validations: 2
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  backbone_stages: 3
  size_px: 112
  colour_ratios: true
  recolouring: 0.0  # colour is the sign of anaemia
  separate_portions: false
  fusion_widths: [32, 16]
earlier_stages:
  - {steps: 100, validations: 1, settings: {stage: 1}}
