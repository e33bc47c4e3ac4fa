# Both tasks on a published model, sized for a CPU: add a language, then improve a pair.
# For MULTI30K and the corpus's terms, see multi30k.yaml.
model: t5

base:
  pretrained: google-t5/t5-small
  corpora:
    - languages: [en, de]
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], valid: *valid}

episodes:
  - name: czech
    corpora:
      - languages: [en, cs]
        directions: [en-cs]
        train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
        valid: *valid
        test: *test
    b: 75
    probe: {max_steps: 120, learning_rate: 0.001}
    training: {max_steps: 200, batch_tokens: 500, learning_rate: 0.002, dropout: 0, validate_every: 200}

  - name: german-captions
    corpora:
      - {languages: [en, de], directions: [en-de], train: *train, valid: *valid, test: *test}
    b: 75
    probe: {max_steps: 20, learning_rate: 0.0003}
    training: {max_steps: 100, batch_tokens: 400, learning_rate: 0.0005, dropout: 0, validate_every: 100}

gate: {min_bleu: 10, max_forgetting: 0.5, max_off_target: 10}
