# A very small base and Czech, for benchmarks/terms.py.
# For MULTI30K and the corpus's terms, see multi30k.yaml.
model: terms

base:
  size: {encoder_layers: 2, decoder_layers: 2, width: 128, feed_forward: 512, heads: 4}
  vocabulary_size: 4000
  corpora:
    - languages: [en, de]
      directions: [en-de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
  training: {max_steps: 1300, learning_rate: 0.004, validate_every: 325}

episodes:
  - name: czech
    vocabulary_size: 2000
    corpora:
      - {languages: [en, cs], directions: [en-cs], train: *train, valid: *valid}
    b: 75
    probe: {max_steps: 150}
    training: {max_steps: 2000, validate_every: 500}

gate: {min_bleu: 10}
