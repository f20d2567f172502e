# Nine classes per eye. Reads `keywords`, `dr_grade`, or a 0/1 column named after each class.
task: diseases
steps: 2700
batch_size: 16
learning_rate: 0.0007
validations: 6
seed: 2
rounding_noise: 1.5
settings:
  backbone: mobilenetv3_large_100.ra_in1k
  backbone_options: {act_layer: relu}  # hard-swish is slow and inexact in int8
  size_px: 384
  classes: [normal, diabetic_retinopathy, glaucoma, cataract, amd, hypertensive_retinopathy, myopia, other, referable_dr]
  helper_classes: [severe_dr, epiretinal_membrane, drusen, myelinated_fibres, media_opacity]
  drop_path: 0.0  # twins must meet the same network
  calm_after: 0
  calm_share: 0.35
  balancing: 0.25
  drawn_lesions: 0.25
  twins: 3
earlier_stages:
  # Small and quick, with the backbone as ImageNet left it.
  - {steps: 1500, learning_rate: 0.001, validations: 3, seed: 0, rounding_noise: 0,
     settings: {size_px: 288, backbone_options: {}, drop_path: 0.1, frozen: [encoder.conv_stem, encoder.bn1],
                calm_share: 0.7, balancing: 0, drawn_lesions: 0, twins: 0}}
  # The full size, and ReLU.
  - {steps: 1800, learning_rate: 0.0008, seed: 1, rounding_noise: 0,
     settings: {drop_path: 0.05, frozen: [encoder.conv_stem], calm_share: 0.7, balancing: 0, drawn_lesions: 0, twins: 0}}
