# One branch of `hmt-net-edge` alone, with no sub-questions, which learns from both portions of the photos.
task: conjunctiva
steps: 210
batch_size: 16
learning_rate: 0.0005
validations: 2
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  size_px: 112
  branches: 0
  fusion_widths: []
