# Disc and cup outlines. Reads the label pictures in the columns `disc` and `cup`.
task: disc
steps: 3000
batch_size: 12
learning_rate: 0.002
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  decoder_widths: [48, 32, 16]
