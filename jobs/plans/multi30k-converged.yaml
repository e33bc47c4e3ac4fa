# For `lingraft compare`: multi30k-compare.yaml with every phase run until its validation loss stops
# falling. With a sixth of the Czech text, that takes minutes on a CPU.
model: small

base:
  size: {width: 128, feed_forward: 512, encoder_layers: 2, decoder_layers: 2}
  vocabulary_size: 4000
  init_std: 0.09
  corpora:
    - languages: [en, de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], train: *train, valid: *valid, test: *test}
  training: {max_steps: 3000, learning_rate: 0.004}

episodes:
  - name: czech
    corpora:
      - {languages: [en, cs], train: *train, valid: *valid, test: *test, max_pairs: 4800}
    probe: {learning_rate: 0.004}
    training:
      max_steps: 10000 # a limit that patience keeps them from reaching
      patience: 3
      validate_every: 100
      schedule: inverse_sqrt
      warmup_steps: 100
      batch_tokens: 600
      learning_rate: 0.01

gate: {min_bleu: 10, max_forgetting: 0.5, max_off_target: 10}
