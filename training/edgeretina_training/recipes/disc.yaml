# Disc and cup outlines, and glaucoma. Reads the label pictures in the columns `disc` and `cup`, and the labels
# that `diseases` reads. Give --teacher a run of `disc-teacher` and a survey run.
task: disc
steps: 3000
batch_size: 128
learning_rate: 0.002
validations: 3
rounding_noise: 2
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  decoder_widths: [64, 48, 32, 16]
  glaucoma: true
  located_share: 0.65
