# Arteries, veins and four kinds of lesion. Reads the label pictures in the columns `av`, `microaneurysms`,
# `haemorrhages`, `hard_exudates` and `soft_exudates`. Some rows without `av` get model-labelled vessels.
task: vessels
steps: 1500
batch_size: 8
learning_rate: 0.0005
rate_factors: {lesion_head.: 3, kind_head.: 3}
validations: 2
seed: 8
rounding_noise: 4
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  decoder_widths: [48, 32, 16]
  crop_px: 320
  balancing: 0.1
  class_emphasis: 1.0
  segment_weight: 1.0
  max_length_px: 48
  search_radius_px: 3
  camera_strength: 0.75
  model_labelled: 60
  model_labelled_share: 0.07
  mistaken_share: 0.17
  lesions: true
  lesion_share: 0.29
  pasted_share: 0.25
  rounds: 2
earlier_stages:
  - {steps: 12000, batch_size: 6, learning_rate: 0.004, seed: 0, rounding_noise: 0,
     settings: {crop_px: 256, camera_strength: 1.0, model_labelled: 0, lesions: false, rounds: 1}}
  - {steps: 15000, batch_size: 4, learning_rate: 0.0025, seed: 1, rounding_noise: 2.5,
     settings: {camera_strength: 1.0, model_labelled: 360, model_labelled_share: 0.25, lesions: false, rounds: 1}}
  - {steps: 15300, learning_rate: 0.002, validations: 6, seed: 4, rounding_noise: 2.5,
     settings: {model_labelled: 800, model_labelled_share: 0.25, mistaken_share: 0, lesion_share: 0.31, rounds: 6}}
  - {steps: 2000, learning_rate: 0.0006, seed: 7,
     settings: {model_labelled: 120, model_labelled_share: 0.1, mistaken_share: 0.22, lesion_share: 0.31, rounds: 3}}
