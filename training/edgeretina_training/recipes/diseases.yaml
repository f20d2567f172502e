# Fifteen classes for each eye. Reads a diagnosis in words, `dr_grade`, `edema_risk`, or a 0/1 column named after
# each class.
task: diseases
steps: 2800
batch_size: 18
learning_rate: 0.0004
rate_factors: {head.: 2}
validations: 4
seed: 6
rounding_noise: 2
settings:
  backbone: mobilenetv3_large_100.ra_in1k
  backbone_options: {act_layer: relu}  # hard-swish is slow and inexact in int8
  frozen: [encoder.conv_stem, encoder.bn1, encoder.blocks.0., encoder.blocks.1.]
  size_px: 384
  classes: [normal, diabetic_retinopathy, glaucoma, cataract, amd, hypertensive_retinopathy, myopia, other, referable_dr,
            severe_dr, proliferative_dr, macular_edema, maculopathy, vascular_occlusion, retinal_detachment]
  optional_classes: [severe_dr, proliferative_dr, macular_edema, maculopathy, vascular_occlusion, retinal_detachment]
  helper_classes: [epiretinal_membrane, drusen, myelinated_fibres, media_opacity]
  presume_healthy: true
  balancing: 0.2
  source_balancing: 0.15
  source_offsets: 0.7
  drop_path: 0.0  # twins must meet the same network
  camera_strength: 0.8
  calm_after: 0
  calm_share: 0.5
  drawn_lesions: 0.2
  drawn_patches: 0.02
  drawn_haze: 0.01
  twins: 2
earlier_stages:
  # Small and quick, with the backbone as ImageNet left it.
  - {steps: 1500, learning_rate: 0.001, validations: 3, seed: 0, rounding_noise: 0,
     settings: {size_px: 288, backbone_options: {}, drop_path: 0.1, frozen: [encoder.conv_stem, encoder.bn1],
                calm_share: 0.7, balancing: 0, drawn_lesions: 0, twins: 0}}
  # The full size, and ReLU.
  - {steps: 1800, learning_rate: 0.0008, seed: 1, rounding_noise: 0,
     settings: {drop_path: 0.05, frozen: [encoder.conv_stem], calm_share: 0.7, balancing: 0, drawn_lesions: 0, twins: 0}}
  # Rare classes, drawn signs and twins.
  - {steps: 2700, learning_rate: 0.0007, seed: 2, rounding_noise: 1.5, settings: {frozen: []}}
  # The first blocks are frozen from here on, which makes a step quicker.
  - {steps: 4700, learning_rate: 0.0005, validations: 6, seed: 5, rounding_noise: 0}
