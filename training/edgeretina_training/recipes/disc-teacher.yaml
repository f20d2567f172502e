# A slow, accurate teacher for `disc`. Give --teacher a survey run, which finds the discs that have no outline.
task: disc
steps: 1200
batch_size: 128
learning_rate: 0.002
rate_factors: {encoder.context.: 0.03, encoder.detail.: 0.5}
validations: 3
settings:
  backbone: resnet18.a1_in1k+vit_small_patch14_dinov2.lvd142m
  decoder_widths: [96, 48]
  glaucoma: true
  located_share: 0.7
