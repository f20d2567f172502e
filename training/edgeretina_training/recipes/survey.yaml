# Photo quality, and where the disc and the fovea are. Reads `quality`, `disc_x`, `disc_y`, `fovea_x`,
# `fovea_y`, `disc` and `eye`; rows with none of them are model-labelled as training goes. A photo with no
# `quality` is presumed clear unless `keywords`, `finding` or `media_opacity` says otherwise.
task: survey
steps: 2000
batch_size: 16
learning_rate: 0.0005
validations: 1
seed: 2
rounding_noise: 1.5
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  decoder_widths: [48, 32]
  verdicts: [not_fundus, ungradable, blurred, too_dark, glare, stray_light, disc_not_in_view,
             macula_not_in_view, retina_hidden]
  max_photos: 3800
  keep_guesses: true
  shares: {landmarks: 0.19, quality: 0.14, unlabelled: 0.44, faint: 0.06, impostors: 0.05, wrong_kinds: 0.12}
earlier_stages:
  - {steps: 2400, batch_size: 24, learning_rate: 0.0008, validations: 10, seed: 0, rounding_noise: 0,
     settings: {max_photos: null, keep_guesses: false,
                shares: {landmarks: 0.27, quality: 0.2, unlabelled: 0.43, impostors: 0.1}}}
  - {steps: 700, batch_size: 24, learning_rate: 0.0004, validations: 2, seed: 1,
     settings: {max_photos: null, keep_guesses: false,
                shares: {landmarks: 0.22, quality: 0.2, unlabelled: 0.34, faint: 0.12, impostors: 0.12}}}
