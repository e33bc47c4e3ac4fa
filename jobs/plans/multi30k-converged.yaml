# For `lingraft compare`: Czech from 1,000 captions, with every phase run until its validation loss
# stops falling. For MULTI30K and the corpus's terms, see multi30k.yaml.
model: converged

base:
  size: {width: 128, feed_forward: 512, encoder_layers: 2, decoder_layers: 2}
  vocabulary_size: 4000
  init_std: 0.09
  corpora:
    - languages: [en, de]
      directions: [en-de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], directions: [en-fr], train: *train, valid: *valid, test: *test}
  training: {max_steps: 2400, learning_rate: 0.004}

episodes:
  - name: czech
    corpora:
      - {languages: [en, cs], directions: [en-cs], train: *train, valid: *valid, test: *test, max_pairs: 1000}
    vocabulary_size: 1000
    shown_terms: false
    probe: {learning_rate: 0.004}
    training:
      max_steps: 10000 # a limit that patience keeps them from reaching
      patience: 2
      validate_every: 50
      schedule: inverse_sqrt
      warmup_steps: 50
      batch_tokens: 600
      dropout: 0.1
      learning_rate: 0.01

gate: {min_bleu: 5, max_forgetting: 0.5, max_off_target: 10}
