# The base of multi30k-m2.yaml with Czech in it from the start, in all twelve directions.
# For MULTI30K and the corpus's terms, see multi30k.yaml.
model: joint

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
    - {languages: [en, cs], train: *train, valid: *valid, test: *test}
    - {languages: [de, cs], train: *train, valid: *valid, test: *test}
    - {languages: [fr, cs], train: *train, valid: *valid, test: *test}

gate: {min_bleu: 5, max_forgetting: 0.5, max_off_target: 10}
