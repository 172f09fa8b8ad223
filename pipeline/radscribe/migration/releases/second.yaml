# docs/params.md describes every key. Change one with `dvc exp run -S tau=0.8`.

dataset: phantom
data_root: null
pools: []                  # folders of unreported images
report_section: findings
profile: quick             # quick, cpu, gpu, paper_remote or paper_zhou
generator: auto            # guided, transformer or hierarchical; auto is the profile's (guided)
labeled_fraction: auto     # share of the training reports used; auto is 0.1 for phantom, else 1
tau: 0.75                  # pairs with a lower MedCLIPScore are dropped
beam_size: 3
pseudo_ratio: 6            # pseudo-pairs per human pair in a student's batch
max_rounds: 1
seed: 0

source:
  columns: {image: null, accession: null, study_uid: null, report: null, findings: null,
    impression: null, indication: null, study_id: null, patient_id: null, view: null, split: null,
    age: null, sex: null, projection: null, scanner: null, site: null, year: null,
    report_date: null, report_status: null}
  images_root: null
  reports_root: null
  max_lost: 0.25
  hash_contents: false
  frozen_test: null
  accept_licence: false
  download_url: https://openi.nlm.nih.gov/imgs/collections/
phantom: {studies: 1600}
pretrain_on_pool_labels: false
start_from: {encoder: null, scorer: null, model: null}
noise: {input: true, model: true}
use:
  mmsa: true
  description_patterns: true
  clinical_features: true
  matching_loss: true
  description_loss: true
  self_attention: true
  report_embedding: true
  encoder_clinical_features: false
  cross_validation: false
  pool_screening: true
compute:
  precision: auto
  deterministic: false
  processes: 1
  machines: 1
  launcher: []
  rendezvous: null

profiles:
  # The first run, on phantoms.
  quick:
    generator: guided
    images: {size: 112, lateral: false}
    sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
    encoder:
      backbone: resnet18.a1_in1k
      pretrained: true
      stride: 16
      frozen_stride: 4
      width: 128
      evidence_maps: true
      training: {epochs: 15, min_steps: 260, max_steps: 260, batch_size: 16, checks: 1,
        learning_rate: 0.002, backbone_learning_rate: 0.001}
    features: {cut: null, labeled_views: 1, pool_views: 1}
    scorer:
      checkpoint: null
      backbone: resnet18.a1_in1k
      pretrained: true
      image_size: 96
      tuned_groups: 5
      text_width: 64
      text_layers: 2
      w: null
      training: {epochs: 12, min_steps: 100, max_steps: 100, batch_size: 16, checks: 1,
        learning_rate: 0.002, backbone_learning_rate: 0.0005, recombined: 1}
    model: {width: 128, layers: 2, heads: 4, feedforward: 256, dropout: 0.1, stochastic_depth: 0.1,
      min_word_count: 1, max_tokens: 80, drop_history: true, findings_first: true,
      lstm_step_factor: 3, stop_weight: 5}
    decoding: {length_penalty: 1.0, min_length_quantile: 0, block_repeats: true,
      consensus: true, grounded: true, diverse_candidates: true, use_clinical: false,
      batch_size: 128}
    selection: {filter: threshold, balance: true, max_repeats: null, max_boost: null}
    teacher: {epochs: 10, min_steps: 250, max_steps: 250, batch_size: 8, checks: 1,
      learning_rate: 0.002, backbone_learning_rate: 0.001, recombined: 1, earlier_models: true}
    student: {epochs: 5, min_steps: 200, max_steps: 200, batch_size: 21, checks: 1,
      learning_rate: 0.001, backbone_learning_rate: 0.001, recombined: 0, warm_start: true}

  # Real data without a GPU.
  cpu:
    generator: guided
    images: {size: 224, lateral: true}
    sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
    encoder:
      backbone: resnet18.a1_in1k
      peers: [resnet18.a1_in1k, resnet18.a1_in1k]
      pretrained: true
      image_size: 160
      lateral: false
      stride: 16
      frozen_stride: 8
      width: 192
      evidence_maps: true
      stochastic_depth: 0
      training: {epochs: 20, min_steps: 120, max_steps: 850, batch_size: 16, checks: 1,
        learning_rate: 0.001, backbone_learning_rate: 0.001}
    features:
      cut: null
      labeled_views: 1
      pool_views: 1
      probes:
        vit: {backbone: vit_small_patch14_dinov2.lvd142m, image_size: 224, stride: 32, blocks: 7,
          lateral: false}
        resnet: {backbone: resnet18.a1_in1k, image_size: 224, stride: 16, blocks: null,
          lateral: true}
    scorer:
      checkpoint: null
      probe: {backbone: convnext_tiny.fb_in22k, image_size: 224, stride: 8, blocks: null}
      backbone: resnet18.a1_in1k
      pretrained: true
      image_size: 128
      tuned_groups: 5
      text_width: 64
      text_layers: 2
      w: null
      training: {epochs: 3, min_steps: 200, max_steps: 250, batch_size: 16, checks: 1,
        learning_rate: 0.002, backbone_learning_rate: 0.0003, recombined: 1}
    model: {width: 192, layers: 2, heads: 4, feedforward: 384, dropout: 0.1, stochastic_depth: 0,
      min_word_count: null, max_tokens: 100, drop_history: true, findings_first: true,
      lstm_step_factor: 2, stop_weight: 5, reads_regions: false}
    decoding: {length_penalty: 1.0, min_length_quantile: 0.5, block_repeats: true, consensus: true,
      grounded: true, diverse_candidates: true, use_clinical: false, batch_size: 128}
    selection: {filter: threshold, balance: true, max_repeats: null, max_boost: null}
    teacher: {epochs: 4, min_steps: 250, max_steps: 400, batch_size: 16, checks: 1,
      learning_rate: 0.001, backbone_learning_rate: 0, recombined: 1, earlier_models: true}
    student: {epochs: 3.5, min_steps: 250, max_steps: 600, batch_size: 14, checks: 1,
      learning_rate: 0.0003, backbone_learning_rate: 0.001, recombined: 0, warm_start: true}

  # The same method at full size.
  gpu:
    generator: guided
    images: {size: 448, lateral: true}
    sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
    encoder:
      backbone: convnext_tiny.fb_in22k
      peers: [resnet50.a1_in1k]
      pretrained: true
      image_size: 384
      lateral: false
      stride: 32
      frozen_stride: 0
      width: 512
      evidence_maps: true
      stochastic_depth: 0.1
      training: {epochs: 10, min_steps: 300, max_steps: null, batch_size: 64, checks: 10,
        learning_rate: 0.0005, backbone_learning_rate: 0.0001}
    features:
      cut: null
      labeled_views: 1
      pool_views: 1
      probes:
        vit: {backbone: vit_base_patch14_dinov2.lvd142m, image_size: 448, stride: 32, blocks: 8,
          lateral: true}
    scorer:
      checkpoint: null
      probe: null
      backbone: resnet50.a1_in1k
      pretrained: true
      image_size: 224
      tuned_groups: null
      text_width: 256
      text_layers: 4
      w: null
      training: {epochs: 10, min_steps: 500, max_steps: null, batch_size: 128, checks: 10,
        learning_rate: 0.0005, backbone_learning_rate: 0.0001, recombined: 1}
    model: {width: 512, layers: 3, heads: 8, feedforward: 2048, dropout: 0.1, stochastic_depth: 0.1,
      min_word_count: null, max_tokens: 160, drop_history: true, findings_first: true,
      lstm_step_factor: 2, stop_weight: 5}
    decoding: {length_penalty: 1.0, min_length_quantile: 0.5, block_repeats: true, consensus: true,
      grounded: true, diverse_candidates: true, use_clinical: true, batch_size: 256}
    selection: {filter: threshold, balance: true, max_repeats: null, max_boost: null}
    teacher: {epochs: 10, min_steps: 1000, max_steps: null, batch_size: 64, checks: 5,
      learning_rate: 0.0003, backbone_learning_rate: 0, recombined: 1, earlier_models: true}
    student: {epochs: 5, min_steps: 1000, max_steps: null, batch_size: 112, checks: 5,
      learning_rate: 0.0001, backbone_learning_rate: 0.0001, recombined: 0, warm_start: true}

  # Wang, Liu and Peng's REMOTE.
  paper_remote:
    generator: transformer
    images: {size: 224, lateral: false}
    sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
    encoder:
      backbone: resnet50.a1_in1k
      pretrained: true
      stride: 32
      frozen_stride: 0
      width: 512
      evidence_maps: false
      training: {epochs: 10, min_steps: 200, max_steps: null, batch_size: 16, checks: 10,
        learning_rate: 0.0001, backbone_learning_rate: 0.0001, beta2: 0.999}
    features: {cut: null, labeled_views: 1, pool_views: 1}
    scorer:
      checkpoint: null
      backbone: resnet50.a1_in1k
      pretrained: true
      image_size: 224
      tuned_groups: null
      text_width: 512
      text_layers: 6
      w: 2.5
      training: {epochs: 10, min_steps: 200, max_steps: null, batch_size: 64, checks: 10,
        learning_rate: 0.0001, backbone_learning_rate: 0.0001, beta2: 0.999, recombined: 0}
    model: {width: 512, layers: 3, heads: 8, feedforward: 2048, dropout: 0.1, stochastic_depth: 0.1,
      min_word_count: 3, max_tokens: 160, drop_history: false, findings_first: false}
    decoding: {length_penalty: 1.0, min_length_quantile: 0, block_repeats: false,
      consensus: false, use_clinical: false, batch_size: 256}
    selection: {balance: false, max_repeats: 50}
    teacher: {epochs: 20, min_steps: 500, max_steps: null, batch_size: 16, checks: 10,
      learning_rate: 0.0001, backbone_learning_rate: 0.0001, beta2: 0.999, recombined: 0}
    student: {epochs: 20, min_steps: 500, max_steps: null, batch_size: 16, checks: 10,
      learning_rate: 0.0001, backbone_learning_rate: 0.0001, beta2: 0.999, recombined: 0}

  # Zhou et al.'s semantic consistency model.
  paper_zhou:
    generator: hierarchical
    images: {size: 224, lateral: false}
    sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
    encoder:
      backbone: densenet201.tv_in1k
      pretrained: true
      stride: 32
      frozen_stride: 0
      width: 512
      evidence_maps: false
      training: {epochs: 20, min_steps: 200, max_steps: null, batch_size: 128, checks: 10,
        learning_rate: 0.001, backbone_learning_rate: 0.001, beta2: 0.999, beta1: 0.5,
        weight_decay: 0}
    features: {cut: null, labeled_views: 1, pool_views: 1}
    scorer:
      checkpoint: null
      backbone: resnet50.a1_in1k
      pretrained: true
      image_size: 224
      tuned_groups: null
      text_width: 512
      text_layers: 6
      w: null
      training: {epochs: 10, min_steps: 200, max_steps: null, batch_size: 64, checks: 10,
        learning_rate: 0.0001, backbone_learning_rate: 0.0001, beta2: 0.999, recombined: 0}
    model: {width: 512, layers: 2, heads: 8, feedforward: 512, dropout: 0.1, stochastic_depth: 0.1,
      min_word_count: 3, max_tokens: 160, drop_history: false, findings_first: false}
    decoding: {length_penalty: 1.0, min_length_quantile: 0, block_repeats: false,
      consensus: false, use_clinical: true, batch_size: 256}
    selection: {balance: false, max_repeats: 50}
    teacher: {epochs: 30, min_steps: 500, max_steps: null, batch_size: 32, checks: 10,
      learning_rate: 0.0002, backbone_learning_rate: 0.0002, beta2: 0.999, recombined: 0,
      weight_decay: 0}
    student: {epochs: 30, min_steps: 500, max_steps: null, batch_size: 32, checks: 10,
      learning_rate: 0.0002, backbone_learning_rate: 0.0002, beta2: 0.999, recombined: 0,
      weight_decay: 0}
