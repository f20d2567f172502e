# One branch of `hmt-net-edge` alone, with no sub-questions, for as many steps as its two stages.
task: conjunctiva
steps: 500
batch_size: 16
learning_rate: 0.002
validations: 2
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  backbone_stages: 3
  size_px: 112
  colour_ratios: true
  recolouring: 0.0
  branches: 0
  fusion_widths: []
