# As multi30k-m2.yaml, but Czech also learns from German, on other lines than from English.
# For MULTI30K and the corpus's terms, see multi30k.yaml.
model: modular

base:
  architecture: m2
  size: {width: 128, feed_forward: 512, encoder_layers: 2, decoder_layers: 2}
  vocabulary_size: 2000
  non_sharing: true
  training: {max_steps: 1000, batch_tokens: 600, learning_rate: 0.004, validate_every: 250}
  corpora:
    - languages: [en, de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], train: *train, valid: *valid, test: *test}
    - {languages: [de, fr], train: *train, valid: *valid, test: *test}

episodes:
  - name: czech
    training: {max_steps: 600, batch_tokens: 600, learning_rate: 0.004, validate_every: 200}
    corpora:
      - {languages: [en, cs], train: *train, valid: *valid, test: *test, part: [3, 3]}
      - {languages: [de, cs], train: *train, valid: *valid, test: *test, part: [2, 3]}
      - {languages: [fr, cs], valid: *valid, test: *test}

gate: {min_bleu: 5, max_forgetting: 0.5, max_off_target: 10}
