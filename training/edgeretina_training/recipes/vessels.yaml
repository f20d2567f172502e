# Arteries, veins and four kinds of lesion. Reads the label pictures in the columns `av`, `microaneurysms`,
# `haemorrhages`, `hard_exudates` and `soft_exudates`. Give --teacher a run of `vessel-teacher`, which labels the rest.
task: vessels
steps: 12000
batch_size: 16
learning_rate: 0.004
validations: 4
rounding_noise: 1.5
settings:
  backbone: blocks
  decoder_widths: [160, 128, 80, 48, 48]
  crop_px: 768
  balancing: 0.1
  class_emphasis: 1.0
  segment_weight: 1.0
  max_length_px: 48
  search_radius_px: 3
  lesions: true
  lesion_share: 0.19
  model_labelled_share: 0.5
  pasted_share: 0.15
