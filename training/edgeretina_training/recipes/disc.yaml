# Disc and cup outlines, and glaucoma. Reads the label pictures in the columns `disc` and `cup`, and the labels
# that `diseases` reads. Give --teacher a survey run, which finds the discs that have no outline.
task: disc
steps: 2400
batch_size: 24
learning_rate: 0.0015
validations: 3
rounding_noise: 2
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  decoder_widths: [64, 48, 32, 16]
  glaucoma: true
  located_share: 0.5
