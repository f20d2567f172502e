# Arteries and veins. Reads the colour label picture in the column `av`; some rows without one are model-labelled.
task: vessels
steps: 15000
batch_size: 4
learning_rate: 0.0025
seed: 1
rounding_noise: 2.5
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  decoder_widths: [48, 32, 16]
  crop_px: 320
  balancing: 0.1
  class_emphasis: 1.0
  segment_weight: 1.0
  max_length_px: 48
  search_radius_px: 3
  model_labelled: 360
  model_labelled_share: 0.25
earlier_stages:
  - {steps: 12000, batch_size: 6, learning_rate: 0.004, seed: 0, rounding_noise: 0,
     settings: {crop_px: 256, model_labelled: 0}}
