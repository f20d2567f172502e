# Photo quality, and where the disc and the fovea are. Reads `quality`, `disc_x`, `disc_y`, `fovea_x`,
# `fovea_y`, `disc` and `eye`; rows with none of them are model-labelled as training goes.
task: survey
steps: 700
batch_size: 24
learning_rate: 0.0004
validations: 2
seed: 1
rounding_noise: 1.5
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  decoder_widths: [48, 32]
  shares: {landmarks: 0.22, quality: 0.2, unlabelled: 0.34, faint: 0.12, impostors: 0.12}
earlier_stages:
  - {steps: 2400, learning_rate: 0.0008, validations: 10, seed: 0, rounding_noise: 0,
     settings: {shares: {landmarks: 0.27, quality: 0.2, unlabelled: 0.43, impostors: 0.1}}}
