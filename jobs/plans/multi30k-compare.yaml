# For `lingraft compare`: Czech in 600 steps, on a base that is small enough for dozens of runs on
# a CPU. A method without a probe gets the steps of both phases.
# For MULTI30K and the corpus's terms, see multi30k.yaml.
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
      - {languages: [en, cs], train: *train, valid: *valid, test: *test}
      - {languages: [de, cs], valid: *valid, test: *test} # no train: scored zero-shot
    retention: pruned
    probe:
      max_steps: 200
      learning_rate: 0.004
    training:
      max_steps: 400
      batch_tokens: 600
      learning_rate: 0.01
      validate_every: 200

gate: {min_bleu: 10, max_forgetting: 0.5, max_off_target: 10}
